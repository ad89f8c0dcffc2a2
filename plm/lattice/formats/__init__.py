"""Lattice files of other toolkits: Kaldi, HTK SLF, PLF and k2."""
