"""Every host that has an adapter. A new one is a folder beside this file, and its line here."""

from importlib import import_module

from agentwatchd.errors import UserError
from agentwatchd.hosts.spec import HostSpec

_FOLDERS = (
    "claude",
    "codex",
    "opencode",
    "gemini",
    "copilot",
    "qwen",
    "agent_teams",
)
_SPECS: list[HostSpec] = [import_module(f"{__package__}.{folder}.spec").SPEC for folder in _FOLDERS]

HOSTS = {spec.name: spec for spec in _SPECS}
TRAITS = {spec.name: spec.traits for spec in _SPECS if spec.traits}


def title_of(host: str) -> str:
    """What to call a member's host, which need not have an adapter."""
    return HOSTS[host].title or host if host in HOSTS else host


def find_host(typed: str) -> HostSpec:
    """The host that the user means: `Agent_Teams` is `agent-teams`."""
    if spec := HOSTS.get(typed.strip().lower().replace("_", "-")):
        return spec
    raise UserError(f"unknown host {typed!r}: choose from {', '.join(sorted(HOSTS))}")
