"""One module for each way to fit a codec to a Problem."""
