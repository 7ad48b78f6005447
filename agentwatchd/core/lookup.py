"""Finding what someone named, with a suggestion when they mistyped it."""

from collections.abc import Iterable
from difflib import get_close_matches

from agentwatchd.core.model.names import MAX_NAME, name_key, quoted
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.roster import Roster
from agentwatchd.errors import NotFound


def find_team(roster: Roster, name: str) -> Team:
    if team := roster.team(name):
        return team
    raise NotFound(f"there is no team {quoted(name)}{_suggestion(name, roster.teams)}")


def find_member(roster: Roster, team_name: str, name: str) -> Member:
    team = find_team(roster, team_name)
    if member := team.members.get(name_key(name)):
        return member
    raise NotFound(f"team {quoted(team.name)} has no member {quoted(name)}{_suggestion(name, team.members)}")


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name_key(name[:MAX_NAME]), known, n=1)
    return f"; did you mean {quoted(close[0])}?" if close else ""
