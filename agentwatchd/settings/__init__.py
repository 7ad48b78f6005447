"""The settings that are no one host's. `agentwatchd.config` adds the hosts' own, and reads the file."""

from agentwatchd.settings.sections import Settings

__all__ = ["Settings"]
