"""`nudge`, `pause`, `resume`, `reset`, `dismiss` and `ignore`. The daemon acts, and says what came of it."""

from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, print_json, seconds_in
from agentwatchd.cli.explaining import print_findings
from agentwatchd.cli.naming import MemberArgument, NameArgument, NameOrAllArgument, look_up, look_up_member
from agentwatchd.cli.table import command_line, say
from agentwatchd.config import load_settings

NOT_NUDGED = 5  # An exit code.


def nudge(name: MemberArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Nudge a member now, and reset its budgets. It waits for an open turn to end."""
    api = Api(load_settings(config))
    if _act(api, "nudge", json, **look_up_member(api, name).names) in ("dropped", "undeliverable"):
        raise typer.Exit(NOT_NUDGED)


def pause(
    name: NameOrAllArgument = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="Such as 30m or 2h. By default, until `resume`."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Everything, new sessions too.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Hold back nudges and alerts for a member, a team or everything. The circuit breaker stays on."""
    _require_one(name, everything)
    if duration is not None and seconds_in("--for", duration) == 0:
        fail("--for: must be longer than nothing; `agentwatchd resume` ends a pause")
    api = Api(load_settings(config))
    if name is None:
        _act(api, "pause_all", json, duration=duration)
    else:
        _act(api, "pause", json, duration=duration, **look_up(api, name).names)


def resume(
    name: NameOrAllArgument = None,
    everything: Annotated[bool, typer.Option("--all", help="End `pause --all`.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """End the pause of a member, a team or everything."""
    _require_one(name, everything)
    api = Api(load_settings(config))
    if name is None:
        _act(api, "resume_all", json)
    else:
        _act(api, "resume", json, **look_up(api, name).names)


def _require_one(name: str | None, everything: bool) -> None:
    if (name is not None) == everything:
        raise typer.BadParameter("give either a NAME or --all")


def reset(name: MemberArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Close a member's circuit breakers, so that its sessions can work again."""
    api = Api(load_settings(config))
    _act(api, "reset", json, **look_up_member(api, name).names)


def dismiss(name: NameArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Take a member, or a team's board and members, off the list of what needs a person."""
    api = Api(load_settings(config))
    _act(api, "dismiss", json, **look_up(api, name).names)


def ignore(
    directory: Annotated[Path, typer.Argument(metavar="DIR", resolve_path=True, show_default=False)],
    off: Annotated[bool, typer.Option("--off", help="Supervise its sessions again.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Leave every session in a directory, and below it, alone: now and later."""
    if not (off or directory.is_dir()):
        fail(f"{directory} is not a directory")
    _act(Api(load_settings(config)), "unignore" if off else "ignore", json, directory=directory)


def _act(api: Api, action: str, as_json: bool, **fields: object) -> str:
    """The name of the outcome, once it is printed."""
    outcome = api.post("/v1/actions", {"action": action, **fields})
    if as_json:
        print_json(outcome)
    else:
        say(outcome["text"])
        print_findings(outcome["findings"])
        for command in outcome["commands"]:
            print(command_line(command, indent=2))
    return str(outcome["outcome"])
