"""Team and member names as arguments: completing them, and finding what they stand for."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from agentwatchd.cli.api import Api, path_of
from agentwatchd.cli.common import fail
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import quoted
from agentwatchd.core.present.words import counted, full_name
from agentwatchd.errors import UserError

# Agents choose names, and shells insert or evaluate a completion unquoted.
_PLAIN = re.compile(r"[\w.][\w.+@/-]*")


@dataclass
class Target:
    now: float
    team: str
    member: str | None
    members: list[str]
    team_paused: bool
    paused_members: list[str]

    @property
    def name(self) -> str:
        return full_name(self.team, self.member)

    @property
    def path(self) -> str:
        return path_of(self.team, self.member)


def look_up(api: Api, name: str) -> Target:
    return Target(**api.get("/v1/lookup", name=name))


def look_up_member(api: Api, name: str) -> Target:
    """A bare team name stands for its only member."""
    target = look_up(api, name)
    if target.member is None:
        if len(target.members) != 1:
            some = " or ".join(quoted(full_name(target.team, member)) for member in target.members[:2])
            size = counted(len(target.members), "member")
            fail(f"team {quoted(target.team)} has {size}" + (f"; name one, such as {some}" if some else ""))
        (target.member,) = target.members
    return target


def _teams(context: typer.Context) -> dict[str, list[str]]:
    config = context.params.get("config")
    try:
        return dict(Api(load_settings(Path(config) if config else None), timeout=2).get("/v1/names"))
    except UserError:
        return {}


def complete_team(context: typer.Context) -> list[str]:
    return list(filter(_PLAIN.fullmatch, _teams(context)))


def complete_name(context: typer.Context) -> list[str]:
    names = (full_name(team, each) for team, members in _teams(context).items() for each in (None, *members))
    return list(filter(_PLAIN.fullmatch, names))


MemberArgument = Annotated[
    str,
    typer.Argument(
        metavar="TEAM/MEMBER",
        help="A team's name alone stands for its only member.",
        show_default=False,
        autocompletion=complete_name,
    ),
]
NameArgument = Annotated[
    str,
    typer.Argument(
        metavar="TEAM[/MEMBER]",
        help="A member, or a whole team.",
        show_default=False,
        autocompletion=complete_name,
    ),
]
OneTeamArgument = Annotated[
    str | None,
    typer.Argument(metavar="TEAM", help="Only this team.", show_default=False, autocompletion=complete_team),
]
