"""The count store, smoothing and ARPA files, for words and phones alike."""
