"""Options and output that the commands share."""

import json
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from pydantic_core import to_json

from agentwatchd.core.model.names import printable
from agentwatchd.core.model.times import parse_duration
from agentwatchd.errors import UserError

ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The configuration file.", show_default=False)
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def fail(message: str) -> NoReturn:
    raise UserError(message)


def json_line(value: object) -> str:
    text = to_json(value).decode()
    if printable(text) != text:  # JSON leaves some characters raw that a terminal acts on.
        text = re.sub("[^ -~]", lambda found: json.dumps(found[0])[1:-1], text)
    return text + "\n"


def print_json(value: object) -> None:
    sys.stdout.write(json_line(value))


@contextmanager
def outcome_of(as_json: bool, **outcome: object) -> Iterator[dict[str, object]]:
    """For a command that talks as it works. With `--json` the talk goes to standard error."""
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        yield outcome
    if as_json:
        print_json(outcome)


def warn(message: str) -> None:
    print(f"agentwatchd: {printable(message)}", file=sys.stderr)


def seconds_in(option: str, duration: str) -> float:
    try:
        return parse_duration(duration)
    except ValueError as error:
        fail(f"{option}: {error}")


def unwind_on_signals() -> None:
    """Leave through every `finally` when told to stop, as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))


def split_name(name: str) -> tuple[str, str]:
    team, _, member = name.rpartition("/")
    if not (team.strip() and member.strip()):
        fail(f"{name!r} is not TEAM/MEMBER; `agentwatchd status` lists them")
    return team, member
