"""The generated C on this machine: packets and rows, in memory and in files."""
