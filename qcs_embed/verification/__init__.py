"""Checks the C against the reference, and counts what it costs on a core."""
