"""Sound files and samples: one reader, one resampler, and speech detection."""
