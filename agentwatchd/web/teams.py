"""Teams, members and boards, as they are now."""

from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.core import views
from agentwatchd.core.explain import Finding, explain
from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Endpoint, json_reply


class Teams(TypedDict):
    now: float
    teams: list[views.TeamSummary]


class Explanation(TypedDict):
    team: str
    member: str
    findings: list[Finding]


async def get_teams(daemon: Daemon, _request: Request) -> Response:
    """Every team, with a summary of each member."""

    def look(world: World, now: float) -> Teams:
        return Teams(now=now, teams=[views.team_summary(team, now) for team in world.teams.values()])

    return json_reply(await daemon.engine.read(look))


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
        return Explanation(team=member.team.name, member=member.name, findings=explain(member, now))

    return json_reply(await daemon.engine.read(look))


ENDPOINTS = [
    Endpoint("GET", "/v1/teams", "operator", get_teams, reply=Teams),
    Endpoint("GET", "/v1/teams/{team}", "operator", get_team, reply=views.TeamView),
    Endpoint("GET", "/v1/teams/{team}/members/{member}", "operator", get_member, reply=views.MemberView),
    Endpoint(
        "GET", "/v1/teams/{team}/members/{member}/explanation", "operator", get_explanation, reply=Explanation
    ),
]
