"""What rescoring can be told. This module imports no compiled code."""

MAX_ARCS = 2_000_000  # of an expanded lattice; a larger one is pruned first
NBEST = "nbest"  # an input format, beside those of lattices
