"""Supervises teams of AI coding agents."""

__version__ = "0.2.0"
