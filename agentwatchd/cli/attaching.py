"""`attach`."""

import os
import re
import shlex
import subprocess
import sys
from typing import Annotated

import psutil
import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, print_json, warn
from agentwatchd.cli.naming import MemberArgument, look_up_member
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import printable
from agentwatchd.core.present.places import place_in_words


def attach(
    name: MemberArgument,
    only_print: Annotated[bool, typer.Option("--print", help="Print the command, and run nothing.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Jump to a session's tmux pane, or else print the command that resumes it."""
    api = Api(load_settings(config))
    target = look_up_member(api, name)
    view = api.get(target.path)
    place, root = view["place"], next((each for each in view["sessions"] if each["root"]), None)
    jump = _jump_to(place["pane"], root["pid"]) if root and place["pane"] else None
    command = shlex.join(jump) if jump else place["resume"]
    if json:
        found = target.names | {"live": bool(root), "command": command}
        print_json(found | place)
        return
    if jump and not only_print and sys.stdin.isatty() and sys.stdout.isatty():
        os.execvp(jump[0], jump)
    where = f" ({words})" if (words := place_in_words(place)) else ""
    if command is None:
        fail(f"{target.name}{where} has no tmux pane here, and no command is known that resumes it")
    if root and not jump:
        warn(f"{target.name} is still running{where}, in no tmux pane here. Once it is closed, resume it:")
    print(printable(command))


def _jump_to(pane: str, pid: int | None) -> list[str] | None:
    """None unless this tmux server has the session in that pane: another server counts its panes anew."""
    if not re.fullmatch(r"%\d+", pane):
        return None
    try:
        listing = ["tmux", "list-panes", "-a", "-F", "#{pane_id} #{pane_pid}"]
        listed = subprocess.run(listing, capture_output=True, text=True, timeout=5, check=True).stdout
        shell = dict(line.split() for line in listed.splitlines()).get(pane)
        family = [process := psutil.Process(pid), *process.parents()] if pid else None
    except (OSError, subprocess.SubprocessError, psutil.Error):
        return None
    if shell is None or (family and int(shell) not in (each.pid for each in family)):
        return None
    return ["tmux", "switch-client" if os.environ.get("TMUX") else "attach-session", "-t", pane]
