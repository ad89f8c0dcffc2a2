"""The formats' names, apart from their readers, so that a command can list them at once."""

FORMATS = ("plm", "kaldi", "kaldi-text", "slf", "plf", "k2", "k2-text")
WITH_WORD_IDS = ("kaldi", "kaldi-text", "k2", "k2-text")
