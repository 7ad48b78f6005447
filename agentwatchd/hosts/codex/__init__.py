"""Codex: threads on its shared app-server are followed there, and all others through hooks."""

from agentwatchd.hosts.codex.adapter import Codex as create

__all__ = ["create"]
