"""Codex: threads on its shared app-server are followed there, and all others through hooks."""
