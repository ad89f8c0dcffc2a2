"""Lattices under a new language model."""
