"""Small helpers that know nothing of codecs."""
