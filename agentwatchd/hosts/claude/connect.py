"""Claude Code: hooks and task tools in its settings, the MCP entry in its state file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentwatchd.connect import forwarder
from agentwatchd.connect.recipe import (
    SERVER_NAME,
    AddItem,
    Change,
    Check,
    Recipe,
    SetKey,
    Site,
    WriteFile,
    all_but,
    read_settings,
)
from agentwatchd.core.model.times import DAY
from agentwatchd.hosts.claude import settings, waiters
from agentwatchd.hosts.claude.spec import HOOK_EVENTS, QUICK_TOOLS, SPEC

TASK_TOOLS = "CLAUDE_CODE_ENABLE_TODO_TOOLS"
ALLOW_RULE = f"mcp__{SERVER_NAME}"
# Each hook holds its step up, and PostToolBatch tells of every call. These add only what that one lacks.
_MATCHERS = {
    "PreToolUse": all_but(QUICK_TOOLS),
    "PostToolUse": "TaskCreate|TaskUpdate|TodoWrite|Agent",
}
# An Esc or a halt ends a turn without a hook, so a waiter must be in place from its start.
_WAITER_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")


def hook_entry(site: Site, event: str) -> dict[str, Any]:
    """A command, because an HTTP hook prints an error whenever the daemon is down."""
    matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
    return matcher | {"hooks": [{"type": "command", "command": site.hook_command, "timeout": 2}]}


def _waiter_entry(site: Site) -> dict[str, Any]:
    hook = {
        "type": "command",
        "command": forwarder.command(_waiter(site)),
        "asyncRewake": True,
        "timeout": int(14 * DAY),
        # Without these two, the agent and its user are told of a hook's error.
        "rewakeMessage": "Message:",
        "rewakeSummary": f"Woken by {SERVER_NAME}",
    }
    return {"hooks": [hook]}


def _waiter(site: Site) -> Path:
    return site.forwarder.with_name("claude-waiter.sh")


def _pipes(site: Site) -> Path:
    return site.forwarder.with_name("claude-waiters")


def mcp_entry(site: Site) -> dict[str, Any]:
    return {"type": "http", "url": site.mcp_url, "headersHelper": site.headers_command, "alwaysLoad": True}


def config_dir(site: Site) -> Path:
    return site.folder("CLAUDE_CONFIG_DIR", ".claude")


def _user_settings(site: Site) -> Path:
    return config_dir(site) / "settings.json"


def is_connected_for_user(site: Site) -> bool:
    return ALLOW_RULE in _table(read_settings(_user_settings(site)), "permissions").get("allow", ())


def _settings_file(site: Site) -> Path:
    if site.project is None:
        return _user_settings(site)
    # Every worktree reads the main checkout's file, also one that is made later.
    main = settings.repository_of(site.project)
    is_worktree = (site.project / ".git").is_file() and (main / ".git").is_dir()
    return (main if is_worktree else site.project) / ".claude" / "settings.local.json"


def _state_file(site: Site) -> Path:
    return (config_dir(site) if site.env.get("CLAUDE_CONFIG_DIR") else site.home) / ".claude.json"


def changes(site: Site) -> Iterator[Change]:
    file = _settings_file(site)
    for event in HOOK_EVENTS:
        yield AddItem(file, ("hooks", event), hook_entry(site, event))
    yield WriteFile(_waiter(site), waiters.script(_pipes(site)), 0o700)
    for event in _WAITER_EVENTS:
        yield AddItem(file, ("hooks", event), _waiter_entry(site))
    yield SetKey(file, ("env", TASK_TOOLS), "1")
    yield AddItem(file, ("permissions", "allow"), ALLOW_RULE)
    # Not a project's .mcp.json, which is committed and needs an approval.
    scope = ("projects", str(settings.repository_of(site.project))) if site.project else ()
    yield SetKey(_state_file(site), (*scope, "mcpServers", SERVER_NAME), mcp_entry(site))


def advice(_site: Site) -> Iterator[str]:
    yield "Restart running Claude Code sessions: they load MCP servers and task tools when they start."


def checks(site: Site, live: Mapping[str, Any]) -> Iterator[Check]:
    yield _check_hooks(site, live)
    yield _check_agenda(settings.merged(settings.files_in_force(config_dir(site), site.project)), live)
    yield from _check_managed_servers()
    if count := live.get("unwakeable"):
        detail = f"{count} of the open sessions cannot be woken, and `agentwatchd status` names them"
        yield Check("wake-up", "fail", detail, "run `agentwatchd connect claude`, then restart them")
    else:
        yield Check("wake-up", "ok", "by each session's inbox socket, team inbox or waiting hook")


def _table(found: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return table if isinstance(table := found.get(key), dict) else {}


def _check_hooks(site: Site, live: Mapping[str, Any]) -> Check:
    """Connected for all projects, it looks at the current one and at those with an open session."""
    managed = settings.merged(settings.managed_files())
    locked = managed.get("strictPluginOnlyCustomization")
    is_locked = locked is True or (isinstance(locked, list) and "hooks" in locked)
    if is_locked or managed.get("allowManagedHooksOnly"):
        detail = f"the managed settings in {settings.MANAGED} allow none of a user's hooks"
        return Check("hooks", "fail", detail, "ask your administrator to allow them, or to add ours there")
    others = [Path(each) for each in (site.env.get("PWD"), *live.get("directories", ())) if each]
    for project in [site.project] if site.project else [None, *others]:
        files = reversed(settings.files_in_force(config_dir(site), project))
        decisive = next((file for file in files if "disableAllHooks" in read_settings(file)), None)
        if decisive and read_settings(decisive)["disableAllHooks"]:
            fix = "ask your administrator" if decisive in settings.managed_files() else "remove it"
            return Check("hooks", "fail", f"disableAllHooks is set in {decisive}", fix)
    return Check("hooks", "ok", "enabled; they run in the directories that you have trusted")


def _check_agenda(found: Mapping[str, Any], live: Mapping[str, Any]) -> Check:
    if _table(found, "env").get(TASK_TOOLS) != "1":
        detail = "the task tools are off, so sessions have no agenda"
        return Check("agenda", "fail", detail, f'set "{TASK_TOOLS}": "1" under "env" in the settings')
    if unreadable := live.get("unreadable"):
        detail = "; ".join(f"{path}: {problem}" for path, problem in unreadable.items())
        return Check("agenda", "warn", detail, "mend or remove the file; its last good content is in use")
    return Check("agenda", "ok", "the task tools are on")


def _check_managed_servers() -> Iterator[Check]:
    managed = settings.merged(settings.managed_files())
    if (
        (settings.MANAGED / "managed-mcp.json").exists()
        or {"serverName": SERVER_NAME} in (managed.get("deniedMcpServers") or ())
        or managed.get("allowedMcpServers") == []
    ):
        detail = f"the managed settings in {settings.MANAGED} keep our MCP server out"
        yield Check("tools", "warn", detail, "ask your administrator; only reports and the board need it")


RECIPE = Recipe(
    title=SPEC.title,
    changes=changes,
    details=lambda site: {"config_dir": config_dir(site), "waiters": _pipes(site)},
    advice=advice,
    checks=checks,
    program="claude",
    tested_version="2.1.358",
)
