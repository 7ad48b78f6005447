"""The hosts that have an adapter: their settings, and the record that `connect` leaves for the daemon."""

from pathlib import Path

from pydantic import Field

from agentwatchd.config.values import Section, Url, UserPath

HOST_NAMES = ("claude", "codex", "opencode", "gemini", "copilot", "agent-teams")


def connected_file(state_dir: Path, host: str) -> Path:
    return state_dir / "connected" / f"{host}.json"


class OpenCodeSettings(Section):
    url: Url | None = None
    username: str = "opencode"
    password_file: UserPath | None = None


class StopHookSettings(Section):
    nudge_at_stop: bool = False


class HostsSettings(Section):
    opencode: OpenCodeSettings = Field(default_factory=OpenCodeSettings)
    gemini: StopHookSettings = Field(default_factory=StopHookSettings)
    copilot: StopHookSettings = Field(default_factory=StopHookSettings)

    def attaches_to(self, host: str) -> bool:
        """Configuration alone connects a host that it gives an address."""
        return host == "opencode" and self.opencode.url is not None
