"""State as people and agents read it."""
