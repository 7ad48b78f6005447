"""Getting what was decided to where it is due."""
