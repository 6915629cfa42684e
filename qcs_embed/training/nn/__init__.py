"""The torch modules, the optimizer and the loop that the network recipes share."""
