"""From audio to log-posteriors."""
