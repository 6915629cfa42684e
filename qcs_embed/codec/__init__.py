"""The stages of a codec: each kind with its validation and its reference in NumPy."""
