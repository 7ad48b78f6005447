"""Claude Code: hooks and task tools in its settings, the MCP entry in its state file."""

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
from agentwatchd.hosts.claude.spec import HOOK_EVENTS

TASK_TOOLS = "CLAUDE_CODE_ENABLE_TODO_TOOLS"
ALLOW_RULE = f"mcp__{SERVER_NAME}"
_ACCEPT = '"crossSessionInbound": "accept"'


def hook_entry(site: Site) -> dict[str, Any]:
    """A command, because an HTTP hook prints an error whenever the daemon is down."""
    return {"hooks": [{"type": "command", "command": site.hook_command, "timeout": 2}]}


def mcp_entry(site: Site) -> dict[str, Any]:
    return {"type": "http", "url": site.mcp_url, "headersHelper": site.headers_command, "alwaysLoad": True}


def config_dir(site: Site) -> Path:
    return site.folder("CLAUDE_CONFIG_DIR", ".claude")


def _user_settings(site: Site) -> Path:
    return config_dir(site) / "settings.json"


def is_connected_for_user(site: Site) -> bool:
    return ALLOW_RULE in _table(read_settings(_user_settings(site)), "permissions").get("allow", ())


def _settings_file(site: Site) -> Path:
    return site.project / ".claude" / "settings.local.json" if site.project else _user_settings(site)


def _state_file(site: Site) -> Path:
    return (config_dir(site) if site.env.get("CLAUDE_CONFIG_DIR") else site.home) / ".claude.json"


def changes(site: Site) -> Iterator[Change]:
    settings = _settings_file(site)
    for event in HOOK_EVENTS:
        yield AddItem(settings, ("hooks", event), hook_entry(site))
    yield SetKey(settings, ("env", TASK_TOOLS), "1")
    yield AddItem(settings, ("permissions", "allow"), ALLOW_RULE)
    # Not a project's .mcp.json, which is committed and needs an approval.
    scope = ("projects", str(_repository_of(site.project))) if site.project else ()
    yield SetKey(_state_file(site), (*scope, "mcpServers", SERVER_NAME), mcp_entry(site))


def _repository_of(project: Path) -> Path:
    """Claude Code files a directory's own servers under the root of its repository."""
    return next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), project)


def advice(site: Site) -> Iterator[str]:
    yield "Restart running Claude Code sessions: they load MCP servers and task tools when they start."
    if _effective(site).get("crossSessionInbound") != "accept":
        yield (
            f"In bypassPermissions mode a nudge waits for your approval. To let it through, set {_ACCEPT} in"
            f" {_user_settings(site)}; your other sessions can then message such a session too."
        )


def _effective(site: Site) -> dict[str, Any]:
    files = [_user_settings(site)]
    if site.project:
        files += [site.project / ".claude" / "settings.json", _settings_file(site)]
    merged: dict[str, Any] = {}
    for settings in map(read_settings, files):
        for key, value in settings.items():
            nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if nested else value
    return merged


def checks(site: Site, live: Mapping[str, Any]) -> Iterator[Check]:
    settings = _effective(site)
    if settings.get("disableAllHooks"):
        yield Check("hooks", "fail", "disableAllHooks is set", "remove it from Claude Code's settings")
    else:
        yield Check("hooks", "ok", "enabled; they run in the directories that you have trusted")
    yield _check_agenda(settings, live)
    yield _check_waking(site, settings, live)


def _table(settings: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return table if isinstance(table := settings.get(key), dict) else {}


def _check_agenda(settings: Mapping[str, Any], live: Mapping[str, Any]) -> Check:
    if _table(settings, "env").get(TASK_TOOLS) != "1":
        detail = "the task tools are off, so sessions have no agenda"
        return Check("agenda", "fail", detail, f'set "{TASK_TOOLS}": "1" under "env" in the settings')
    if unreadable := live.get("unreadable"):
        detail = "; ".join(f"{path}: {problem}" for path, problem in unreadable.items())
        return Check("agenda", "warn", detail, "mend or remove the file; its last good content is in use")
    return Check("agenda", "ok", "the task tools are on")


def _check_waking(site: Site, settings: Mapping[str, Any], live: Mapping[str, Any]) -> Check:
    inbound = settings.get("crossSessionInbound")
    fix = f"set {_ACCEPT} in {_user_settings(site)}"
    if inbound not in (None, "accept"):
        return Check("wake-up", "fail", f"crossSessionInbound is {inbound!r}, so no nudge gets through", fix)
    bypassing = (
        live.get("bypassing") or _table(settings, "permissions").get("defaultMode") == "bypassPermissions"
    )
    if bypassing and inbound is None:
        return Check("wake-up", "fail", "in bypassPermissions mode a nudge waits for your approval", fix)
    if count := live.get("without_socket"):
        return Check("wake-up", "fail", f"{count} sessions have no inbox socket", "update Claude Code")
    return Check("wake-up", "ok", "by each session's inbox socket, or its team inbox")


RECIPE = Recipe(
    title="Claude Code",
    changes=changes,
    details=lambda site: {"config_dir": config_dir(site)},
    advice=advice,
    checks=checks,
    program="claude",
    tested_version="2.1.358",
)
