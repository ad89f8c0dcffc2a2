"""The compiled CTC beam search."""
