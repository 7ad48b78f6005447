"""Teams, members and boards, as they are now."""

from collections.abc import Iterator

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model.names import name_key, quoted
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.present import views
from agentwatchd.core.present.explain import Attention, Finding, attention, explain
from agentwatchd.core.present.status import changes_at, is_finished, soonest
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import NotFound
from agentwatchd.web.http import Endpoint, json_reply, parse


class TeamsQuery(BaseModel):
    team: str | None = Field(None, description="Only this team")
    finished: bool = Field(True, description="Include one-member teams whose session is over")


class Teams(TypedDict):
    now: float
    last_seq: int
    valid_until: float | None  # When a hold or a lease next runs out, which writes no record.
    hidden: int
    attention: list[Attention]
    teams: list[views.TeamSummary]


class NameQuery(BaseModel):
    name: str = Field(description="TEAM or TEAM/MEMBER")


class Named(TypedDict):
    now: float
    team: str
    member: str | None
    members: list[str]
    team_paused: bool
    paused_members: list[str]  # In their own right.


class Explanation(TypedDict):
    team: str
    member: str
    findings: list[Finding]


class TeamExplanation(TypedDict):
    team: str
    findings: list[Finding]
    members: list[Explanation]


async def get_teams(daemon: Daemon, request: Request) -> Response:
    """What needs a person, newest first, and every team with a summary of each member."""
    query, last_seq = parse(TeamsQuery, dict(request.query_params)), daemon.engine.committed_seq

    def look(world: World, now: float) -> Teams:
        asked = list(world.teams.values()) if query.team is None else [find_team(world, query.team)]
        asked.sort(key=lambda team: team.order)  # A restart loads them in any order.
        teams = [team for team in asked if query.finished or not is_finished(team, now)]
        calls = [each for team in teams for each in attention(team)]
        valid_until = soonest((at for team in teams for at in _ends(team, now)), now)
        return Teams(
            now=now,
            last_seq=last_seq,
            valid_until=valid_until if valid_until < FOREVER else None,
            hidden=len(asked) - len(teams),
            attention=sorted(calls, key=lambda each: each["since"], reverse=True),
            teams=[views.team_summary(team, now) for team in teams],
        )

    return json_reply(await daemon.engine.read(look))


def _ends(team: Team, now: float) -> Iterator[float]:
    yield from team.pauses.values()
    yield from (changes_at(member, now) for member in team.members.values())


async def get_team(daemon: Daemon, request: Request) -> Response:
    """One team, with its board."""
    name = request.path_params["team"]
    return json_reply(
        await daemon.engine.read(lambda world, now: views.team_view(find_team(world, name), now))
    )


async def get_member(daemon: Daemon, request: Request) -> Response:
    """A member's state, agenda and holds, and what happens next."""
    names = request.path_params["team"], request.path_params["member"]
    view = await daemon.engine.read(lambda world, now: views.member_view(find_member(world, *names), now))
    return json_reply(view)


async def get_explanation(daemon: Daemon, request: Request) -> Response:
    """Why a member is or is not nudged, in sentences."""

    def look(world: World, now: float) -> Explanation:
        member = find_member(world, request.path_params["team"], request.path_params["member"])
        return _explanation(member, now)

    return json_reply(await daemon.engine.read(look))


async def get_team_explanation(daemon: Daemon, request: Request) -> Response:
    """What is wrong with a team's board, and the explanation of each member."""

    def look(world: World, now: float) -> TeamExplanation:
        team = find_team(world, request.path_params["team"])
        return TeamExplanation(
            team=team.name,
            findings=explain(team, now),
            members=[_explanation(member, now) for member in team.members.values()],
        )

    return json_reply(await daemon.engine.read(look))


def _explanation(member: Member, now: float) -> Explanation:
    return Explanation(team=member.team.name, member=member.name, findings=explain(member, now))


async def get_names(daemon: Daemon, _request: Request) -> Response:
    """The names of the members, by team."""

    def look(world: World, _now: float) -> dict[str, list[str]]:
        return {team.name: [each.name for each in team.members.values()] for team in world.teams.values()}

    return json_reply(await daemon.engine.read(look))


async def get_lookup(daemon: Daemon, request: Request) -> Response:
    """The team or member that a typed name stands for, and who in that team is paused."""
    name = parse(NameQuery, dict(request.query_params)).name

    def look(world: World, now: float) -> Named:
        team, member = _look_up(world, name)
        paused = {key for key, until in team.pauses.items() if until > now}
        return Named(
            now=now,
            team=team.name,
            member=member.name if member else None,
            members=[each.name for each in team.members.values()],
            team_paused=WHOLE_TEAM in paused,
            paused_members=[each.name for key, each in team.members.items() if key in paused],
        )

    return json_reply(await daemon.engine.read(look))


def _look_up(world: World, name: str) -> tuple[Team, Member | None]:
    """Either part may hold a slash, so each is tried as the divide."""
    splits = [(name[:at], name[at + 1 :]) for at, character in enumerate(name) if character == "/"]
    for split in splits:
        if member := world.member(*split):
            return member.team, member
    if team := world.team(name) or world.team(name.removesuffix("/")):
        return team, None
    if splits:
        member = find_member(world, *next((each for each in splits if world.team(each[0])), splits[0]))
        return member.team, member
    for team in world.teams.values():
        if member := team.members.get(name_key(name)):
            meant = quoted(f"{team.name}/{member.name}")
            raise NotFound(f"there is no team {quoted(name)}; did you mean {meant}?")
    return find_team(world, name), None


ENDPOINTS = [
    Endpoint("GET", "/v1/teams", "operator", get_teams, query=TeamsQuery, reply=Teams),
    Endpoint("GET", "/v1/names", "operator", get_names, reply=dict[str, list[str]]),
    Endpoint("GET", "/v1/lookup", "operator", get_lookup, query=NameQuery, reply=Named),
    Endpoint("GET", "/v1/teams/{team}", "operator", get_team, reply=views.TeamView),
    Endpoint("GET", "/v1/teams/{team}/explanation", "operator", get_team_explanation, reply=TeamExplanation),
    Endpoint("GET", "/v1/teams/{team}/members/{member}", "operator", get_member, reply=views.MemberView),
    Endpoint(
        "GET", "/v1/teams/{team}/members/{member}/explanation", "operator", get_explanation, reply=Explanation
    ),
]
