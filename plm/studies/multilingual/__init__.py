"""The multilingual recipe: one phoneme LM for many languages, and its adaptation to new ones."""
