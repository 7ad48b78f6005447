"""Team and member names as arguments: completing them, and finding what they stand for."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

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
    def names(self) -> dict[str, str | None]:
        return {"team": self.team, "member": self.member}

    @property
    def path(self) -> str:
        return path_of(self.team, self.member)


def look_up(api: Api, name: str, *, team_first: bool = False) -> Target:
    """A team, a member, or the member of a session with that title, directory or id."""
    return Target(**api.get("/v1/lookup", name=name, directory=_as_path(name), team_first=team_first))


def look_up_team(api: Api, name: str) -> str:
    return look_up(api, name, team_first=True).team


def _as_path(name: str) -> Path | None:
    """Only this process knows its working directory."""
    with suppress(OSError, RuntimeError):
        if name and (path := Path(name).expanduser()).is_dir():
            return path.resolve()
    return None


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


def _argument(meaning: str, complete: Callable[..., list[str]] = complete_name) -> Any:
    also = "A session's title, directory or id will do."
    return typer.Argument(
        metavar="NAME", help=f"{meaning} {also}", show_default=False, autocompletion=complete
    )


MemberArgument = Annotated[str, _argument("TEAM/MEMBER, or a team that has one member.")]
NameArgument = Annotated[str, _argument("TEAM/MEMBER, or a whole team.")]
NameOrAllArgument = Annotated[str | None, _argument("TEAM/MEMBER, or a whole team.")]
OnlyArgument = Annotated[str | None, _argument("Only this team's, or this TEAM/MEMBER's.")]
OneTeamArgument = Annotated[str | None, _argument("Only this team.", complete_team)]
