"""Copilot CLI, through its hooks and the files that it keeps for each session."""
