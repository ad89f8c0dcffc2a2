"""Speech recognition for languages with a few hours of audio, a Bible and a word list."""
