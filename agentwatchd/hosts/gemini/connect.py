"""Gemini CLI. Under --project too the entries go in the user's file, as the project's is often committed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentwatchd.connect.recipe import (
    SERVER_NAME,
    AddItem,
    Check,
    Recipe,
    SetKey,
    Site,
    all_but,
    check_mcp_lists,
    read_settings,
)
from agentwatchd.hosts.gemini.spec import HOOK_EVENTS, QUICK_TOOLS, SPEC
from agentwatchd.hosts.spec import STOP_HOOK_TIMEOUT

# In CI, Gemini gives a hook only the variables that its entry names.
_PASSED_ON = {
    name: f"${{{name}:-}}" for name in ("AGENTWATCHD_RUN", "AGENTWATCHD_RUN_URL", "AGENTWATCHD_MEMBER")
}


def settings_file(site: Site) -> Path:
    return site.folder("GEMINI_CLI_HOME", "") / ".gemini" / "settings.json"


def changes(site: Site) -> Iterator[SetKey | AddItem]:
    file = settings_file(site)
    hook = {"type": "command", "name": SERVER_NAME, "command": site.hook_command, "env": _PASSED_ON}
    for event in HOOK_EVENTS:
        matcher = {"matcher": all_but(QUICK_TOOLS)} if event == "BeforeTool" else {}
        timeout = 1000 * (STOP_HOOK_TIMEOUT if event == "AfterAgent" else 5)
        yield AddItem(file, ("hooks", event), matcher | {"hooks": [hook | {"timeout": timeout}]})
    headers = {"Authorization": f"Bearer {site.token}", "X-Agentwatchd-Host": "gemini"}
    server = {"type": "http", "url": site.mcp_url, "headers": headers, "trust": True, "timeout": 5000}
    yield SetKey(file, ("mcpServers", SERVER_NAME), server)
    settings = read_settings(file)
    if not _has_todo_tool(settings) and _value(settings, "experimental", "taskTracker") is not False:
        yield SetKey(file, ("experimental", "taskTracker"), True)


def _value(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _has_todo_tool(settings: Mapping[str, Any]) -> bool:
    """Only Gemini 2 models are offered `write_todos`. The others keep a list only with the tracker on."""
    return str(_value(settings, "model", "name")).startswith("gemini-2")


def checks(site: Site, _live: Mapping[str, Any]) -> Iterator[Check]:
    file = settings_file(site)
    settings = read_settings(file)
    if _value(settings, "hooksConfig", "enabled") is False:
        yield Check("hooks", "fail", "hooks are switched off", f"remove hooksConfig.enabled from {file}")
    elif SERVER_NAME in (_value(settings, "hooksConfig", "disabled") or ()):
        yield Check("hooks", "fail", "ours are disabled", f"in Gemini CLI: /hooks enable {SERVER_NAME}")
    else:
        yield Check("hooks", "ok", "enabled; they fire only in folders that Gemini CLI trusts")

    yield from check_mcp_lists(settings, file)

    if _value(settings, "experimental", "taskTracker"):
        yield Check("agenda", "ok", "from the task tracker")
    elif _has_todo_tool(settings) and settings.get("useWriteTodos") is not False:
        yield Check("agenda", "ok", "from write_todos")
    else:
        fix = f"set experimental.taskTracker to true in {file}"
        yield Check("agenda", "warn", "the agent has no todo list, so only board tasks count", fix)


def advice(_site: Site) -> Iterator[str]:
    yield "Gemini CLI runs hooks only in folders that you have trusted."
    yield (
        "An idle session cannot be woken. It is nudged as its turn ends,"
        " under `agentwatchd keep-going` or `run`, or always with hosts.gemini.nudge_at_stop = true."
    )


RECIPE = Recipe(
    title=SPEC.title,
    changes=changes,
    advice=advice,
    checks=checks,
    program="gemini",
    tested_version="0.72.0",
)
