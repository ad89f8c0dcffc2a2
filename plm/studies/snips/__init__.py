"""The SNIPS recipe: intents from the lattices of synthesised speech."""
