"""Speech that has a text but no times: an audio Bible, or a corpus's long recordings."""
