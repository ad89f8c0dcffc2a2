"""Writing decoded words as the transcripts do: in their spelling, with their capitals and punctuation."""
