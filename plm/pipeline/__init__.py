"""Running trained models: the decoder and its tuning, the transcriber, the model folder, and intents."""
