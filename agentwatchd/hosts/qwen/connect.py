"""Qwen Code. Under --project too the entries go in the user's file, as the project's is often committed."""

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
    all_but,
    check_mcp_lists,
    read_settings,
)
from agentwatchd.hosts.qwen.spec import HOOK_EVENTS, QUICK_TOOLS, SPEC
from agentwatchd.hosts.spec import STOP_HOOK_TIMEOUT


def settings_file(site: Site) -> Path:
    return site.folder("QWEN_HOME", ".qwen") / "settings.json"


def hook_entry(site: Site, event: str, name: str = SERVER_NAME) -> dict[str, Any]:
    timeout = 1000 * (STOP_HOOK_TIMEOUT if event == "Stop" else 5)
    hook = {"type": "command", "name": name, "command": site.hook_command, "timeout": timeout}
    matcher = {"matcher": all_but(QUICK_TOOLS)} if event == "PreToolUse" else {}
    return matcher | {"hooks": [hook]}


def server(site: Site) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {site.token}", "X-Agentwatchd-Host": "qwen"}
    return {"httpUrl": site.mcp_url, "headers": headers, "trust": True, "timeout": 5000}


def changes(site: Site) -> Iterator[Change]:
    for event in HOOK_EVENTS:
        yield AddItem(settings_file(site), ("hooks", event), hook_entry(site, event))
    yield SetKey(settings_file(site), ("mcpServers", SERVER_NAME), server(site))


def checks(site: Site, _live: Mapping[str, Any]) -> Iterator[Check]:
    settings = read_settings(file := settings_file(site))
    if settings.get("disableAllHooks"):
        yield Check("hooks", "fail", "hooks are switched off", f"remove disableAllHooks from {file}")
    else:
        yield Check("hooks", "ok", "enabled")
    yield from check_mcp_lists(settings, file)


def advice(_site: Site) -> Iterator[str]:
    yield 'An idle session can be nudged only if you start it with: qwen --input-file "$(mktemp)"'
    yield (
        "Any other is nudged as its turn ends,"
        " under `agentwatchd keep-going` or `run`, or always with hosts.qwen.nudge_at_stop = true."
    )


RECIPE = Recipe(
    title=SPEC.title,
    changes=changes,
    advice=advice,
    checks=checks,
    program="qwen",
    tested_version="0.15.10",
)
