"""What a typed name stands for: a team, a member, or a session by its title, directory or id."""

from collections.abc import Callable

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model.names import name_key, quoted
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Session, Team
from agentwatchd.core.present.words import full_name
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import Conflict, NotFound
from agentwatchd.web.http import Endpoint, json_reply, parse

MOST_NAMED = 5


class NameQuery(BaseModel):
    name: str = Field(description="TEAM or TEAM/MEMBER; or a session's title, directory or id")
    directory: str | None = Field(None, description="The name as an absolute path without links, if any")
    team_first: bool = Field(False, description="A team called `a/b` comes before the member `b` of `a`")


class Named(TypedDict):
    now: float
    team: str
    member: str | None
    members: list[str]
    team_paused: bool
    paused_members: list[str]  # In their own right.


async def get_names(daemon: Daemon, _request: Request) -> Response:
    """The names of the members, by team."""

    def look(world: World, _now: float) -> dict[str, list[str]]:
        return {team.name: [each.name for each in team.members.values()] for team in world.teams.values()}

    return json_reply(await daemon.engine.read(look))


async def get_lookup(daemon: Daemon, request: Request) -> Response:
    """The team or member that a typed name stands for, and who in that team is paused."""
    query = parse(NameQuery, dict(request.query_params))

    def look(world: World, now: float) -> Named:
        found = _look_up(world, query)
        team = found.team if isinstance(found, Member) else found
        paused = {key for key, until in team.pauses.items() if until > now}
        return Named(
            now=now,
            team=team.name,
            member=found.name if isinstance(found, Member) else None,
            members=[each.name for each in team.members.values()],
            team_paused=WHOLE_TEAM in paused,
            paused_members=[each.name for key, each in team.members.items() if key in paused],
        )

    return json_reply(await daemon.engine.read(look))


def _look_up(world: World, query: NameQuery) -> Member | Team:
    """Either part may hold a slash, so each is tried as the divide."""
    name = query.name
    if query.team_first and (team := world.team(name)):
        return team
    splits = [(name[:at], name[at + 1 :]) for at, character in enumerate(name) if character == "/"]
    for split in splits:
        if member := world.member(*split):
            return member
    if found := world.team(name) or world.team(name.removesuffix("/")) or _by_session(world, query):
        return found
    if split_at_team := next((each for each in splits if world.team(each[0])), None):
        return find_member(world, *split_at_team)
    if query.directory or name.startswith("/"):
        raise NotFound(f"no session has been seen in {quoted(query.directory or name, 500)}")
    if splits:
        return find_member(world, *splits[0])
    for team in world.teams.values():
        if member := team.members.get(name_key(name)):
            raise NotFound(f"there is no team {quoted(name)}; did you mean {_quoted_name(member)}?")
    return find_team(world, name)


def _by_session(world: World, query: NameQuery) -> Member | None:
    """A live session comes before any that has ended, and of those the last is meant."""
    name, path = name_key(query.name), query.directory or query.name.rstrip("/")
    head, is_shortened, tail = name.partition("…")

    def is_shortened_name(member: Member, _session: Session) -> bool:
        whole = name_key(full_name(member.team.name, member.name))
        return bool(is_shortened) and whole.startswith(head) and whole.endswith(tail)

    ways: tuple[Callable[[Member, Session], bool], ...] = (
        lambda _, session: session.id == query.name,
        lambda _, session: name_key(session.title or "") == name,
        lambda _, session: session.cwd == path,
        lambda _, session: name_key(session.cwd or "").endswith(f"/{name.rstrip('/')}"),
        is_shortened_name,
    )
    known = [(member, last) for member in world.members() if name and (last := member.last_root)]
    for is_live in (True, False):
        for fits in ways:
            found = [each for each, last in known if (each.root is last) == is_live and fits(each, last)]
            if is_live and len(found) > 1:
                names = ", ".join(map(_quoted_name, found[:MOST_NAMED])) + ", …" * (len(found) > MOST_NAMED)
                raise Conflict(f"{quoted(query.name)} fits {len(found)} live sessions; name one of {names}")
            if found:
                return max(found, key=lambda member: member.last_event_at)
    return None


def _quoted_name(member: Member) -> str:
    return quoted(full_name(member.team.name, member.name), 500)


ENDPOINTS = [
    Endpoint("GET", "/v1/names", "operator", get_names, reply=dict[str, list[str]]),
    Endpoint("GET", "/v1/lookup", "operator", get_lookup, query=NameQuery, reply=Named),
]
