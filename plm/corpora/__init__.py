"""Speech corpora into Lhotse manifests, and Bibles into sentences."""
