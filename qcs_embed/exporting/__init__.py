"""From a model to a verified folder."""
