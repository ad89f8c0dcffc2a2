"""Times for a known transcript, and training utterances from long recordings."""
