"""Pronunciations: dictionaries, G2P, the prefix tree and the spelling of new words."""
