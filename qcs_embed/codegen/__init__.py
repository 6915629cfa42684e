"""From a model to C, and from C to machine code."""
