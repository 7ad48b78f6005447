"""Tying hosts' sessions to named members."""

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.core.model.events import Bound, Event, MemberJoined
from agentwatchd.core.model.names import Name, Text, is_within, quoted
from agentwatchd.core.model.state import Member
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import Conflict
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions.assignment import is_taken
from agentwatchd.sessions.view import Seat
from agentwatchd.web.http import Endpoint, json_reply, parse, read_body


class BindRequest(BaseModel):
    team: Name
    member: Name
    session: Name | None = None
    cwd: Text | None = Field(None, pattern="^/", description="An absolute path, without links")
    lead: bool = False


class BindReply(TypedDict):
    session: str | None  # The member's live session, if it has one now.


async def post_binding(daemon: Daemon, request: Request) -> Response:
    """Bind a session, or sessions in a directory, to a member. With neither, its bindings end."""
    wish = parse(BindRequest, await read_body(request))
    return json_reply(await daemon.engine.transact(lambda tx: bind(tx, wish)))


def bind(tx: Transaction, wish: BindRequest) -> BindReply:
    world, seat = tx.world, Seat(wish.team, wish.member)
    member = world.member(*seat)
    former = world.member_of_session(wish.session or "")
    if wish.session and member and member.root and member.root.id != wish.session:
        raise Conflict(
            f"{quoted(member.name)} already has the live session {member.root.id}; end that one first"
        )
    if former and (former.root is None or former.root.id != wish.session):
        raise Conflict(f"{wish.session} has ended, was replaced or is a subagent; bind a live root session")
    events: list[Event] = []
    if wish.lead or (member and not member.active):
        host, lead = (member.host, member.lead) if member else ("generic", False)
        events.append(MemberJoined(team=wish.team, member=wish.member, host=host, lead=lead or wish.lead))
    events.append(Bound(team=wish.team, member=wish.member, session=wish.session, cwd=wish.cwd))
    if (
        wish.cwd
        and not wish.session
        and not is_taken(world, seat)
        and (solo := _latest_solo(world, wish.cwd))
    ):
        events.append(Bound(team=wish.team, member=wish.member, session=solo.root_id))
    tx.ingest(events)
    member = world.member(*seat)
    return BindReply(session=member.root.id if member and member.root else None)


def _latest_solo(world: World, cwd: str) -> Member | None:
    there = (
        each for each in world.members() if each.team.solo and each.root and is_within(each.root.cwd, cwd)
    )
    return max(there, key=lambda member: member.last_event_at, default=None)


ENDPOINTS = [Endpoint("POST", "/v1/bindings", "operator", post_binding, body=BindRequest, reply=BindReply)]
