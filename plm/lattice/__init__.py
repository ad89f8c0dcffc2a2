"""The word lattice, its algorithms and its file formats."""
