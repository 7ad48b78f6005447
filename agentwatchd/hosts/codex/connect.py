"""Codex: hooks, the MCP entry and the plan tool."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentwatchd.connect.recipe import (
    SERVER_NAME,
    AddItem,
    Change,
    Check,
    Recipe,
    SetKey,
    Site,
    read_settings,
)
from agentwatchd.hosts.codex.spec import HOOK_EVENTS, SPEC

_TRUST_THEM = 'start codex, and under "Hooks need review" (or with /hooks) trust those of agentwatchd'


def codex_home(site: Site) -> Path:
    return site.folder("CODEX_HOME", ".codex")


def handler(site: Site) -> dict[str, Any]:
    return {"type": "command", "command": site.hook_command, "timeout": 2}


def mcp_entry(site: Site) -> dict[str, str]:
    return {"url": site.mcp_url, "http_headers_helper": site.headers_command}


def trust_key(file: Path | str, event: str, group: int = 0, index: int = 0) -> str:
    """Where Codex keeps a hook's trust, under `hooks.state`."""
    return f"{file}:{_snake(event)}:{group}:{index}"


def trust_hash(event: str, hook: Mapping[str, Any]) -> str:
    """What Codex saves when that hook, alone in its group, is trusted."""
    identity = {"event_name": _snake(event), "hooks": [{"async": False, **hook}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def installed_hooks(site: Site) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each hook that `connect` added, whichever daemon it was for: its trust key, its event and itself."""
    # Codex follows links in CODEX_HOME, and not in the default directory.
    file = (codex_home(site).resolve() if site.env.get("CODEX_HOME") else codex_home(site)) / "hooks.json"
    for event, groups in _table(read_settings(file), "hooks").items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            match group:
                case {"hooks": [{"command": str(command)} as hook]} if "/hooks/codex.sh" in command:
                    yield trust_key(file, event, number), event, hook


def _snake(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def _table(node: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def changes(site: Site) -> Iterator[Change]:
    # Hooks go in the user's file for a project too: there they are trusted once, and never fire twice.
    for event in HOOK_EVENTS:
        yield AddItem(codex_home(site) / "hooks.json", ("hooks", event), {"hooks": [handler(site)]})
    settings = (site.project / ".codex" if site.project else codex_home(site)) / "config.toml"
    yield SetKey(settings, ("mcp_servers", SERVER_NAME), mcp_entry(site))
    yield SetKey(settings, ("tools", "update_plan", "enabled"), True)


def details(site: Site) -> dict[str, Any]:
    return {"socket": codex_home(site) / "app-server-control" / "app-server-control.sock"}


def _untrusted(site: Site) -> list[str]:
    states = _table(read_settings(codex_home(site) / "config.toml"), "hooks", "state")
    trusted = {
        event
        for key, event, hook in installed_hooks(site)
        if hook == handler(site)
        and _table(states, key).get("trusted_hash") == trust_hash(event, hook)
        and _table(states, key).get("enabled", True)
    }
    return [event for event in HOOK_EVENTS if event not in trusted]


def advice(site: Site) -> Iterator[str]:
    if _untrusted(site):
        yield f"Codex skips a hook until you trust it: {_TRUST_THEM}."
    if site.project:
        yield "Codex reads .codex/config.toml only in a project that you have told it to trust."
    yield "Sessions that are open now get the plan tool and the report tools when they are started again."


def checks(site: Site, live: Mapping[str, Any]) -> Iterator[Check]:
    if untrusted := _untrusted(site):
        detail = f"Codex skips {len(untrusted)} of our {len(HOOK_EVENTS)} hooks as untrusted or disabled"
        yield Check("trust", "fail", detail, _TRUST_THEM)
    else:
        yield Check("trust", "ok", "Codex trusts our hooks")
    settings = read_settings(codex_home(site) / "config.toml")
    if _table(settings, "features").get("hooks") is False:
        yield Check("hooks", "fail", "Codex's hooks are switched off", "run: codex features enable hooks")
    if site.project:
        levels = (
            _table(settings, "projects", str(at)).get("trust_level")
            for at in (site.project, *site.project.parents)
        )
        if next(filter(None, levels), None) != "trusted":
            detail = "Codex ignores this project's settings, so there is no plan tool and no agenda"
            yield Check("agenda", "fail", detail, "start codex there, and trust the project")
    if live.get("feed_up"):
        yield Check("wake-up", "ok", "attached to the shared app-server")
    elif live.get("feed_failing"):
        fix = "run: codex app-server daemon restart; the daemon must run as the same user as Codex"
        yield Check("wake-up", "fail", f"cannot follow the app-server at {details(site)['socket']}", fix)
    elif live:
        fix = "start codex without -c or --no-daemon"
        yield Check("wake-up", "warn", "the shared app-server is not running, so no thread can be woken", fix)


RECIPE = Recipe(
    title=SPEC.title,
    changes=changes,
    details=details,
    advice=advice,
    checks=checks,
    program="codex",
    tested_version="0.177.4",
)
