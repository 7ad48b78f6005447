"""`nudge`, `pause`, `resume` and `reset`. The daemon acts, and says what came of it."""

from typing import Annotated

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, print_json, seconds_in
from agentwatchd.cli.explaining import print_findings
from agentwatchd.cli.naming import MemberArgument, NameArgument, Target, look_up, look_up_member
from agentwatchd.cli.table import command_line, say
from agentwatchd.config import load_settings

NOT_NUDGED = 5  # An exit code.


def nudge(name: MemberArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Nudge a member now, and reset its budgets. It waits for an open turn to end."""
    api = Api(load_settings(config))
    if _act(api, "nudge", look_up_member(api, name), json) in ("dropped", "undeliverable"):
        raise typer.Exit(NOT_NUDGED)


def pause(
    name: NameArgument,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help="Such as 30m or 2h. By default, until `resume`."),
    ] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Hold back nudges and alerts for a member or a team. The circuit breaker stays on."""
    if duration is not None and seconds_in("--for", duration) == 0:
        fail("--for: must be longer than nothing; `agentwatchd resume` ends a pause")
    api = Api(load_settings(config))
    _act(api, "pause", look_up(api, name), json, duration)


def resume(name: NameArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """End the pause of a member or a team."""
    api = Api(load_settings(config))
    _act(api, "resume", look_up(api, name), json)


def reset(name: MemberArgument, config: ConfigOption = None, json: JsonOption = False) -> None:
    """Close a member's circuit breakers, so that its sessions can work again."""
    api = Api(load_settings(config))
    _act(api, "reset", look_up_member(api, name), json)


def _act(api: Api, action: str, target: Target, as_json: bool, duration: str | None = None) -> str:
    """The name of the outcome, once it is printed."""
    asked = {"action": action, "team": target.team, "member": target.member, "duration": duration}
    outcome = api.post("/v1/actions", asked)
    if as_json:
        print_json(outcome)
    else:
        say(outcome["text"])
        print_findings(outcome["findings"])
        for command in outcome["commands"]:
            print(command_line(command, indent=2))
    return str(outcome["outcome"])
