"""Who is on a team, from `config.json` and `members.meta.json`."""

import re
from typing import Any, NamedTuple

from agentwatchd.core.model.names import MAX_NAME, HostName, name_key, printable
from agentwatchd.hosts.agent_teams.values import Json, objects, text

_RESERVED = ("", "user", "system")
_LEAD_TYPES = ("team-lead", "lead", "orchestrator")
_HOSTS: dict[str, HostName] = {
    "anthropic": "claude",
    "codex": "codex",
    "gemini": "gemini",
    "opencode": "opencode",
    "codex-native": "codex",
    "opencode-cli": "opencode",
}
_MODEL_FAMILIES: dict[str, HostName] = {"/": "opencode", "gpt": "codex", "codex": "codex", "gemini": "gemini"}


class Teammate(NamedTuple):
    name: str
    host: HostName
    lead: bool
    cwd: str


def is_active(config: Json | None) -> bool:
    return config is not None and bool(text(config.get("name"))) and not config.get("deletedAt")


def active_members(config: Json, meta: Json) -> list[Teammate]:
    merged, overlay = _by_name(config), _by_name(meta)
    for key, entry in sorted(overlay.items()):
        numbered = re.fullmatch(r"(.+)-(\d{1,9})", key)
        original = overlay.get(numbered[1]) if numbered and int(numbered[2]) >= 2 else None
        if original is None or _is_removed(original):  # Otherwise it is a stray copy, such as `ana-2`.
            given = {field: value for field, value in entry.items() if value not in (None, "")}
            merged[key] = merged.get(key, {}) | given | {"removedAt": entry.get("removedAt")}
    active = {key: entry for key, entry in merged.items() if not _is_removed(entry)}
    leads = (
        key for key, entry in active.items() if key == "team-lead" or entry.get("agentType") in _LEAD_TYPES
    )
    lead = next(leads, None)
    return [
        Teammate(
            printable(text(entry["name"])).strip()[:MAX_NAME],
            _host(entry),
            key == lead,
            text(entry.get("cwd")),
        )
        for key, entry in active.items()
    ]


def _by_name(file: Json) -> dict[str, Json]:
    named = ((name_key(printable(text(entry.get("name")))), entry) for entry in objects(file.get("members")))
    return {key: entry for key, entry in named if key not in _RESERVED}


def _is_removed(entry: Json) -> bool:
    removed_at: Any = entry.get("removedAt")
    return isinstance(removed_at, int | float) and not isinstance(removed_at, bool)


def _host(entry: Json) -> HostName:
    named = _HOSTS.get(text(entry.get("providerId"))) or _HOSTS.get(text(entry.get("providerBackendId")))
    model = text(entry.get("model")).lower()
    return named or next((host for part, host in _MODEL_FAMILIES.items() if part in model), "claude")
