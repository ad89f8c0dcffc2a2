"""The phoneme LSTM, and the model folder that holds it beside the n-gram models."""
