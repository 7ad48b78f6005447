"""Teams, members and boards, as they are now."""

from collections.abc import AsyncIterator
from functools import partial

import anyio
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from typing_extensions import TypedDict

from agentwatchd.branches import fill_branches
from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model.agenda import finished
from agentwatchd.core.model.events import Task
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.present import views
from agentwatchd.core.present.attention import Attention, call_for, in_order
from agentwatchd.core.present.blockers import Blockers
from agentwatchd.core.present.boards import HoldUp, hold_ups, task_view
from agentwatchd.core.present.explain import Finding, explain
from agentwatchd.core.present.places import Place, place_of
from agentwatchd.core.present.spending import SpendView, spend_view, total
from agentwatchd.core.present.status import changes_at, is_finished, soonest, status_of
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.web.http import Endpoint, json_reply, parse
from agentwatchd.web.slices import SLICE, in_slices, with_members


class TeamsQuery(BaseModel):
    team: str | None = Field(None, description="Only this team")
    finished: bool = Field(True, description="Include one-member teams whose session is over")


class BoardQuery(BaseModel):
    finished: bool = Field(True, description="Include finished tasks")


class Pause(TypedDict):
    until: str | None


class Teams(TypedDict):
    now: float
    last_seq: int
    valid_until: float | None  # When a hold or a lease next runs out, which writes no record.
    hidden: int
    all_paused: Pause | None
    ignored: list[str]  # Directories.
    alert_channels: int
    limits_reached: list[str]  # Keys of `[limits]`.
    spend: SpendView | None  # Of the teams that are listed.
    attention: list[Attention]
    teams: list[views.TeamSummary]


class Explanation(TypedDict):
    team: str
    member: str
    status_name: views.StatusName
    place: Place
    spend: SpendView | None
    findings: list[Finding]


class TeamExplanation(TypedDict):
    team: str
    findings: list[Finding]
    hold_ups: list[HoldUp]
    members: list[Explanation]


async def get_teams(daemon: Daemon, request: Request) -> Response:
    """What needs a person, the worst and newest first, and every team with a summary of each member."""
    query, last_seq = parse(TeamsQuery, dict(request.query_params)), daemon.engine.committed_seq
    ends: list[float] = []

    def look(world: World, now: float) -> tuple[Teams, list[Team]]:
        asked = list(world.teams.values()) if query.team is None else [find_team(world, query.team)]
        asked.sort(key=lambda team: team.order)  # A restart loads them in any order.
        teams = [team for team in asked if query.finished or not is_finished(team, now)]
        paused_until = world.shared.paused_until
        ends.append(paused_until)
        return Teams(
            now=now,
            last_seq=last_seq,
            valid_until=None,
            hidden=len(asked) - len(teams),
            all_paused=Pause(until=views.moment(paused_until)) if paused_until > now else None,
            ignored=[*world.shared.ignored, *world.rules.ignored],
            alert_channels=len(daemon.engine.alert_channels),
            limits_reached=list(daemon.engine.memory.limits_reached),
            spend=spend_view(total(each.spend for team in teams for each in team.members.values())),
            attention=[],
            teams=[],
        ), teams

    def show(subject: Member | Team, now: float) -> Attention | None:
        if isinstance(subject, Team):
            overview["teams"].append(views.team_summary(subject, now))
            ends.extend(subject.pauses.values())
        else:
            overview["teams"][-1]["members"].append(views.member_summary(subject, now))
            ends.append(changes_at(subject, now))
        return call_for(subject)

    overview, teams = await daemon.engine.read(look)
    calls = await in_slices(daemon.engine, with_members(teams), show)
    overview["attention"] = in_order(filter(None, calls))
    overview["valid_until"] = end if (end := soonest(ends, overview["now"])) < FOREVER else None
    members = [member for team in overview["teams"] for member in team["members"]]
    await fill_branches(filter(None, (each["place"] for each in (*members, *overview["attention"]))))
    return json_reply(overview)


async def get_team(daemon: Daemon, request: Request) -> Response:
    """One team, with its board and what holds that up."""
    name, query = request.path_params["team"], parse(BoardQuery, dict(request.query_params))

    def look(world: World, now: float) -> tuple[Team, views.TeamView, list[Task], Blockers]:
        team = find_team(world, name)
        blockers = Blockers.of(team.board)
        view = views.TeamView(**views.team_summary(team, now), hold_ups=hold_ups(team, blockers), tasks=[])
        return team, view, list(team.board.tasks.values()), blockers

    team, view, tasks, blockers = await daemon.engine.read(look)
    view["members"] = await in_slices(daemon.engine, list(team.members.values()), views.member_summary)
    await fill_branches(member["place"] for member in view["members"])

    def some_tasks(start: int, _world: World, _now: float) -> bytes:
        wanted = (each for each in tasks[start : start + SLICE] if query.finished or not finished(each))
        return to_json([task_view(team, each, blockers) for each in wanted])[1:-1]

    async def body() -> AsyncIterator[bytes]:
        """Tasks never change in place, so the list stays as it was while the daemon gets on with its work."""
        yield to_json(view).removesuffix(b"]}")
        comma = b""
        for start in range(0, len(tasks), SLICE):
            if part := await daemon.engine.read(partial(some_tasks, start)):
                yield comma + part
                comma = b","
            await anyio.lowlevel.checkpoint()
        yield b"]}"

    return StreamingResponse(body(), media_type="application/json")


async def get_member(daemon: Daemon, request: Request) -> Response:
    """A member's state, agenda and holds, where it is, and what happens next."""
    names = request.path_params["team"], request.path_params["member"]
    view = await daemon.engine.read(lambda world, now: views.member_view(find_member(world, *names), now))
    await fill_branches([view["place"]])
    return json_reply(view)


async def get_explanation(daemon: Daemon, request: Request) -> Response:
    """Why a member is or is not nudged, in sentences."""

    def look(world: World, now: float) -> Explanation:
        member = find_member(world, request.path_params["team"], request.path_params["member"])
        return _explanation(member, now)

    explanation = await daemon.engine.read(look)
    await fill_branches([explanation["place"]])
    return json_reply(explanation)


async def get_team_explanation(daemon: Daemon, request: Request) -> Response:
    """What is wrong with a team's board, and the explanation of each member."""

    def look(world: World, now: float) -> tuple[TeamExplanation, list[Member]]:
        team = find_team(world, request.path_params["team"])
        return TeamExplanation(
            team=team.name,
            findings=explain(team, now),
            hold_ups=hold_ups(team, Blockers.of(team.board)),
            members=[],
        ), list(team.members.values())

    explanation, members = await daemon.engine.read(look)
    explanation["members"] = await in_slices(daemon.engine, members, _explanation)
    await fill_branches(member["place"] for member in explanation["members"])
    return json_reply(explanation)


def _explanation(member: Member, now: float) -> Explanation:
    return Explanation(
        team=member.team.name,
        member=member.name,
        status_name=status_of(member, now).name,
        place=place_of(member),
        spend=spend_view(member.spend),
        findings=explain(member, now),
    )


ENDPOINTS = [
    Endpoint("GET", "/v1/teams", "operator", get_teams, query=TeamsQuery, reply=Teams),
    Endpoint("GET", "/v1/teams/{team}", "operator", get_team, query=BoardQuery, reply=views.TeamView),
    Endpoint("GET", "/v1/teams/{team}/explanation", "operator", get_team_explanation, reply=TeamExplanation),
    Endpoint("GET", "/v1/teams/{team}/members/{member}", "operator", get_member, reply=views.MemberView),
    Endpoint(
        "GET", "/v1/teams/{team}/members/{member}/explanation", "operator", get_explanation, reply=Explanation
    ),
]
