"""Bibles in the formats they come in. `sources` finds the reader; each other module is one format."""
