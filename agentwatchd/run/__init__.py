"""Supervising one headless run of a host."""
