"""What events and decisions do to state."""
