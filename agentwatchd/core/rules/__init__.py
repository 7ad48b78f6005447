"""What follows from a state at a time."""
