"""What an operator can do. Each action says what came of it, in the same words for a command and a button."""
