"""The bidirectional language model over lattices (Huang and Chen, 2020)."""
