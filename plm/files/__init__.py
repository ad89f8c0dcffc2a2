"""Reading and writing files: atomic writes and their guard, text lines, format versions."""
