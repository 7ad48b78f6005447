"""Durability: the one writer, the SQLite file behind it, and the outbox. Start reading at `engine.Engine`."""
