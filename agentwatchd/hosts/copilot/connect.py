"""Copilot CLI. Under --project too the entries go in the user's files, as a project's are committed."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentwatchd.connect.recipe import (
    SERVER_NAME,
    Change,
    Check,
    Recipe,
    SetKey,
    Site,
    WriteFile,
    read_settings,
)
from agentwatchd.hosts.copilot.spec import HOOK_EVENTS, SPEC
from agentwatchd.hosts.spec import STOP_HOOK_TIMEOUT


def _home(site: Site) -> Path:
    return site.folder("COPILOT_HOME", ".copilot")


def hooks(site: Site) -> dict[str, Any]:
    hook = {"type": "command", "bash": site.hook_command, "timeoutSec": 5}
    entries = {event: [hook] for event in HOOK_EVENTS} | {"Stop": [hook | {"timeoutSec": STOP_HOOK_TIMEOUT}]}
    return {"version": 1, "hooks": entries}


def server(site: Site) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {site.token}", "X-Agentwatchd-Host": "copilot"}
    return {"type": "http", "url": site.mcp_url, "headers": headers, "tools": ["*"], "timeout": 5000}


def changes(site: Site) -> Iterator[Change]:
    yield WriteFile(_home(site) / "hooks" / f"{SERVER_NAME}.json", json.dumps(hooks(site), indent=2) + "\n")
    yield SetKey(_home(site) / "mcp-config.json", ("mcpServers", SERVER_NAME), server(site))


def checks(site: Site, _live: Mapping[str, Any]) -> Iterator[Check]:
    file = _home(site) / "settings.json"
    settings = read_settings(file)
    if settings.get("disableAllHooks"):
        yield Check("hooks", "fail", "hooks are switched off", f"remove disableAllHooks from {file}")
    else:
        yield Check("hooks", "ok", "enabled")
    if SERVER_NAME in (settings.get("disabledMcpServers") or ()):
        fix = f"remove {SERVER_NAME} from disabledMcpServers in {file}"
        yield Check("tools", "fail", "the MCP server is disabled, so the agent cannot report", fix)
    yield Check("agenda", "ok", f"from the todos table of each session in {_home(site) / 'session-state'}")


def advice(_site: Site) -> Iterator[str]:
    yield (
        "An idle session cannot be woken. It is nudged as its turn ends,"
        " under `agentwatchd keep-going` or `run`, or always with hosts.copilot.nudge_at_stop = true."
    )
    yield f"In a team, start Copilot with --allow-tool={SERVER_NAME}, or it asks before a report."


RECIPE = Recipe(
    title=SPEC.title,
    changes=changes,
    details=lambda site: {"home": _home(site)},
    advice=advice,
    checks=checks,
    program="copilot",
    tested_version="1.0.102",
)
