"""Reading and writing files: atomic writes, text lines, format versions."""
