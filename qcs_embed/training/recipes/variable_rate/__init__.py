"""The network chain at variable rate: a filter bank, a learned entropy model, and a small network to decode."""
