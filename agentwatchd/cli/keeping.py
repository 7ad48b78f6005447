"""`keep-going`, and the options that `run` shares with it."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from agentwatchd.cli.api import Api
from agentwatchd.cli.common import ConfigOption, JsonOption, fail, print_json, seconds_in
from agentwatchd.cli.naming import complete_name, look_up_member
from agentwatchd.cli.table import command_line, say
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import MAX_TEXT
from agentwatchd.core.model.spend import parse_tokens
from agentwatchd.core.model.times import DAY

# They say which programs a check means. They are journalled, so none may be one that holds a secret.
_CALLERS_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH")

UntilOption = Annotated[
    str | None,
    typer.Option("--until", metavar="COMMAND", help="The work is done when this shell command exits with 0."),
]
ForOption = Annotated[
    str | None, typer.Option("--for", metavar="DURATION", help="Give up after this long. By default 12h.")
]
CostOption = Annotated[
    str | None, typer.Option("--max-cost", metavar="DOLLARS", help="Halt it once it has spent this much.")
]
TokensOption = Annotated[
    str | None, typer.Option("--max-tokens", metavar="COUNT", help="Halt it at this many, such as 50M.")
]


def keep_going(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[TEAM/MEMBER]",
            help="By default the one live session in this directory, or else the next to start here.",
            show_default=False,
            autocompletion=complete_name,
        ),
    ] = None,
    until: UntilOption = None,
    duration: ForOption = None,
    max_cost: CostOption = None,
    max_tokens: TokensOption = None,
    off: Annotated[bool, typer.Option("--off", help="End the job.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Push a session until its work is done, the time is up or a cap is reached."""
    wish = read_terms(until, duration, max_cost, max_tokens)
    if off and wish:
        fail("--off takes no --until, --for, --max-cost or --max-tokens")
    wish |= {"off": True} if off else {"environment": _callers_environment()}
    api = Api(load_settings(config))
    if name is None:
        wish["cwd"] = str(Path.cwd())
    else:
        wish |= look_up_member(api, name).names
    outcome = api.post("/v1/keep-going", wish)
    if json:
        print_json(outcome)
        return
    say(outcome["text"])
    for finding in outcome["findings"]:
        say(finding["text"], "yellow", indent=2)
        if finding["command"]:
            print(command_line(finding["command"], indent=4))
    for command in outcome["commands"]:
        say("To end it:", "dim", indent=2)
        print(command_line(command, indent=4))


def read_terms(
    until: str | None, duration: str | None, max_cost: str | None, max_tokens: str | None
) -> dict[str, Any]:
    """The options that were given, under the names of a job's terms."""
    terms: dict[str, Any] = {}
    if until is not None:
        if not until.strip() or len(until) > MAX_TEXT:
            fail(f'--until: give a shell command of at most {MAX_TEXT:,} characters, such as "make test"')
        terms["check"] = until
    if duration is not None:
        terms["duration"] = seconds_in("--for", duration)
        if not 0 < terms["duration"] <= 365 * DAY:
            fail("--for: must be longer than nothing, and at most a year")
    if max_cost is not None:
        terms["max_cost"] = _dollars_in(max_cost)
    if max_tokens is not None:
        terms["max_tokens"] = _tokens_in(max_tokens)
    return terms


def _dollars_in(text: str) -> float:
    found = re.fullmatch(r"\$?(\d{1,9}|\d{0,9}\.\d+)", text.strip())
    if not (found and float(found[1])):
        fail(f"--max-cost: {text!r} is not an amount of US dollars above 0, such as 20 or 0.50")
    return float(found[1])


def _tokens_in(text: str) -> int:
    try:
        return parse_tokens(text) or fail("--max-tokens: must be more than 0")
    except ValueError as error:
        fail(f"--max-tokens: {error}")


def _callers_environment() -> dict[str, str]:
    found = {name: os.environ[name] for name in _CALLERS_VARIABLES if name in os.environ}
    if "PATH" in found:  # Shells that are nested repeat its parts.
        found["PATH"] = os.pathsep.join(dict.fromkeys(found["PATH"].split(os.pathsep)))
    for name, value in found.items():
        if len(value) > MAX_TEXT:
            fail(
                f"{name} is over {MAX_TEXT:,} characters, which is too long to hand to the check; shorten it"
            )
    return found
