"""Claude Code: events from its hooks, and what they leave out from its files."""
