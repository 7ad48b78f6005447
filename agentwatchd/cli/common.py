"""Options and output that the commands share."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from pydantic_core import to_json
from rich.console import Console

from agentwatchd.errors import UserError

ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The configuration file.", show_default=False)
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Names and titles are other people's text, so nothing in a string is read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def fail(message: str) -> NoReturn:
    raise UserError(message)


def print_json(value: object) -> None:
    sys.stdout.write(to_json(value).decode() + "\n")


def split_name(name: str) -> tuple[str, str]:
    team, _, member = name.rpartition("/")
    if not (team.strip() and member.strip()):
        fail(f"{name!r} is not TEAM/MEMBER; `agentwatchd status` lists them")
    return team, member
