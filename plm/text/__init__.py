"""Normalisation, symbol tables and transcript files."""
