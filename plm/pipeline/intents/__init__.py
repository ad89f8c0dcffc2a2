"""From users' data to a trained intent model, and to its predictions."""
