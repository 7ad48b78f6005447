"""OpenCode: a plugin, which also registers the MCP server, and its helper in the terminal app."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from agentwatchd.connect.files import read
from agentwatchd.connect.recipe import SERVER_NAME, AddItem, Change, Check, Recipe, Site, WriteFile
from agentwatchd.hosts.opencode.spec import SPEC

NO_RETRIES = """\
# Written by agentwatchd. Once there is a plugin, OpenCode waits at start for its own npm install here.
# Offline, npm's retries would make that 70 s.
fetch-retries=0
"""


def plugin_source(site: Site, unset: Sequence[str] = ()) -> str:
    """`unset` names variables that were meant for OpenCode's start, and not for the commands that it runs."""
    installed = json.dumps({"url": site.url, "tokenFile": str(site.token_file), "unset": unset})
    return _source("plugin.js").replace("const INSTALLED = {}", f"const INSTALLED = {installed}", 1)


def _source(name: str) -> str:
    return files("agentwatchd").joinpath(f"hosts/opencode/{name}").read_text(encoding="utf-8")


def changes(site: Site) -> Iterator[Change]:
    users = site.folder("XDG_CONFIG_HOME", ".config") / "opencode"
    folder = site.project / ".opencode" if site.project else users
    yield WriteFile(folder / "plugins" / f"{SERVER_NAME}.js", plugin_source(site))
    yield WriteFile(screen := folder / f"{SERVER_NAME}-screen.js", _source("screen.js"))
    # OpenCode reads both. A new tui.json would keep it from moving the theme and keys of old settings there.
    yield AddItem(folder / "tui.jsonc", ("plugin",), f"./{screen.name}")
    installers = site.home / ".opencode"  # OpenCode's install script makes it, and it counts as settings.
    for each in dict.fromkeys([folder, users, *([installers] if installers.is_dir() else [])]):
        if _is_free(npmrc := each / ".npmrc"):
            yield WriteFile(npmrc, NO_RETRIES)


def _is_free(npmrc: Path) -> bool:
    return (content := read(npmrc)) is None or content.text == NO_RETRIES


def advice(_site: Site) -> Iterator[str]:
    yield "Restart OpenCode: it loads plugins only when it starts."


def checks(site: Site, live: Mapping[str, Any]) -> Iterator[Check]:
    if site.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
        yield Check("plugin", "fail", "OPENCODE_PURE keeps OpenCode from loading plugins", "unset it")
    elif live.get("plugins"):
        yield Check("plugin", "ok", f"{live['plugins']} connected; it carries todos, nudges and halts")
    elif live:
        yield Check("plugin", "warn", "none is connected", "start OpenCode, or restart it, without --pure")
    if problem := live.get("server_problem"):
        yield Check("server", "fail", problem, "check url, username and password_file under [hosts.opencode]")


RECIPE = Recipe(
    title=SPEC.title,
    changes=changes,
    advice=advice,
    checks=checks,
    program="opencode",
    tested_version="1.19.5",
    uses_forwarder=False,
)
