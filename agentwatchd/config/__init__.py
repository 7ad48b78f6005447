"""Settings, from a TOML file and the environment."""

from agentwatchd.config.loading import load_settings
from agentwatchd.config.settings import Settings

__all__ = ["Settings", "load_settings"]
