"""What to correct next: the drafts that would teach most, and likely slips in her transcripts."""
