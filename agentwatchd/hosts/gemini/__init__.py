"""Gemini CLI, through its hooks and its transcript."""
