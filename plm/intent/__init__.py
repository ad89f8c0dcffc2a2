"""Understanding an utterance from its lattice: the intent classifier."""
