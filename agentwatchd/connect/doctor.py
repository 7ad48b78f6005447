"""The checks of `agentwatchd doctor` that every host shares."""

import json
import re
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from shlex import quote
from typing import Any

from agentwatchd import __version__
from agentwatchd.connect.plan import connections, plan_connect
from agentwatchd.connect.recipe import Check, Recipe, Site
from agentwatchd.connect.worktrees import other_worktrees
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.errors import UserError

_RECURRING_CRASHES = 3
_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": f"{SERVER_NAME} doctor", "version": __version__},
    },
}


def check_mcp(url: str, token: str) -> Iterator[Check]:
    """Open an MCP session the way a host does, which also proves the host token."""
    mcp_url = f"{url}/mcp"
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    request = urllib.request.Request(mcp_url, json.dumps(_INITIALIZE).encode(), headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=5) as reply:
            problem = "" if b'"serverInfo"' in reply.read() else "not an MCP reply"
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code in (401, 403):
            fix = "give this command the daemon's --config and AGENTWATCHD_HOST_TOKEN, then connect again"
            yield Check("token", "fail", "the daemon refuses the host token", fix)
            return
        problem = str(error)
    if problem:
        yield Check("mcp", "fail", f"{mcp_url}: {problem}", "look at the daemon's log, and restart it")
    else:
        yield Check("token", "ok", "the daemon accepts the host token")
        yield Check("mcp", "ok", f"answers at {mcp_url}")


def check_limits(reached: Sequence[str]) -> Iterator[Check]:
    for name in reached:
        detail = f"limits.{name} is reached, so what is new is not supervised"
        yield Check(
            "limits", "fail", detail, f"raise limits.{name} in the configuration, and reload the daemon"
        )


def check_adapter(live: Mapping[str, Any]) -> Iterator[Check]:
    """The daemon starts a crashed adapter again, which mends an accident and not a fault that recurs."""
    if crashes := live.get("crashes"):
        detail = f"has crashed {'once' if crashes == 1 else f'{crashes} times'} since the daemon started"
        fix = "look for task_crashed in the daemon's log, mend its cause and restart the daemon"
        yield Check("adapter", "fail" if crashes >= _RECURRING_CRASHES else "warn", detail, fix)


def check_host(recipe: Recipe, sites: Sequence[Site], live: Mapping[str, Any] | None) -> Iterator[Check]:
    """Check one host in each of its scopes. `live` is the daemon's view of it, or None with no daemon."""
    for site in sites:
        yield from _check_scope(recipe, site, live or {})
    site = sites[0]
    if live is not None:
        yield _check_events(recipe, site, live)
    if recipe.program:
        yield _check_version(recipe.program, recipe.tested_version, site)


def _check_scope(recipe: Recipe, site: Site, live: Mapping[str, Any]) -> Iterator[Check]:
    scope = f"{site.host} --project" if site.project else site.host
    there = f"cd {quote(str(site.project))} && " if site.project else ""
    if site.project and not site.project.is_dir():
        fix = f"agentwatchd disconnect {site.host} --all"
        yield Check("settings", "warn", f"the project {site.project} is gone", fix)
        return
    try:
        covered = _connected_worktrees(site)
        gone = [each for each in covered if not each.is_dir()]
        files = (rewrite.file for rewrite in plan_connect(recipe, site, covered).rewrites)
        if stale := [str(file) for file in files if not any(map(file.is_relative_to, gone))]:
            detail = f"missing or out of date in {', '.join(stale)}"
            yield Check("settings", "fail", detail, f"{there}agentwatchd connect {scope}")
        else:
            yield Check("settings", "ok", f"in place for {site.project or 'all projects'}")
        if new := [str(each) for each in other_worktrees(site) if each not in covered]:
            detail = f"made since the project was connected: {', '.join(new)}"
            yield Check("worktrees", "warn", detail, f"{there}agentwatchd connect {scope}")
        yield from recipe.checks(site, live)
    except UserError as error:
        yield Check("settings", "fail", str(error), f"mend that, then: {there}agentwatchd connect {scope}")


def _connected_worktrees(site: Site) -> list[Path]:
    ours = (
        each for each in connections(site.state_dir) if (each.host, each.project) == (site.host, site.project)
    )
    return [worktree for each in ours for worktree in each.worktrees]


def _check_events(recipe: Recipe, site: Site, live: Mapping[str, Any]) -> Check:
    if not live.get("connected"):
        fix = f"restart the daemon, with {site.state_dir} as its state directory"
        return Check("events", "fail", "the daemon does not know that this host is connected", fix)
    if last := live.get("last_event_at"):
        return Check("events", "ok", f"the last came at {last}")
    fix = f"start a new {recipe.title} session, send it a prompt, and run doctor again"
    return Check("events", "warn", "none has reached the daemon yet", fix)


def _check_version(program: str, tested: str | None, site: Site) -> Check:
    if not (path := site.which(program)):
        return Check("version", "warn", f"{program} is not on PATH", f"install {program}, or add it to PATH")
    try:
        output = subprocess.run(
            [path, "--version"],
            env=site.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        output = b""
    if not (match := re.search(rb"\d+\.\d+\.\d+", output)):
        return Check("version", "warn", f"`{program} --version` gave no version", f"see that {path} runs")
    version = match[0].decode()
    if tested in (None, version):
        return Check("version", "ok", version)
    fix = f"if supervision misbehaves, try {program} {tested}"
    return Check("version", "warn", f"{version}; agentwatchd was tested with {tested}", fix)
