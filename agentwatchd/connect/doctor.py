"""The checks of `agentwatchd doctor` that every host shares."""

import json
import re
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote
from typing import Any

from agentwatchd import __version__
from agentwatchd.connect.plan import plan_connect
from agentwatchd.connect.recipe import Check, Recipe, Site
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.errors import UserError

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


def check_host(recipe: Recipe, sites: Sequence[Site], live: Mapping[str, Any] | None) -> Iterator[Check]:
    """Check one host in each of its scopes. `live` is the daemon's view of it, or None with no daemon."""
    for site in sites:
        yield from _check_scope(recipe, site, live or {})
    site = sites[0]
    if recipe.uses_forwarder and not site.which("curl"):
        yield Check("curl", "fail", "hooks need curl, which is not on PATH", "install curl")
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
        if stale := [str(rewrite.file) for rewrite in plan_connect(recipe, site).rewrites]:
            detail = f"missing or out of date in {', '.join(stale)}"
            yield Check("settings", "fail", detail, f"{there}agentwatchd connect {scope}")
        else:
            yield Check("settings", "ok", f"in place for {site.project or 'all projects'}")
        yield from recipe.checks(site, live)
    except UserError as error:
        yield Check("settings", "fail", str(error), f"mend that, then: {there}agentwatchd connect {scope}")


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
