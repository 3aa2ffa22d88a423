"""What to search for: follow-ups completed, next hops, and words mended. The rules are for English."""
