"""A core's machine code, run on the host."""
