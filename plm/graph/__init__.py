"""k2 graphs and their decoding. No other package imports k2."""
