"""Error rates, intervals and result files."""
