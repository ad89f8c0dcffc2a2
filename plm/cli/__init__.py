"""Argument parsing and printing, one module per command."""
