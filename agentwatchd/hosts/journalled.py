"""What every adapter asks of the journal's sessions, and does to events on their way there."""

from collections.abc import Iterable
from typing import TypeVar

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Halt
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.world import World

E = TypeVar("E", bound=ev.Model)


def find_session(world: World, session_id: str) -> tuple[Member, Session] | None:
    member = world.member_of_session(session_id)
    return (member, member.sessions[session_id]) if member else None


def session_of(world: World, session_id: str) -> Session | None:
    return found[1] if (found := find_session(world, session_id)) else None


def halt_of(session_id: str, world: World, now: float) -> Halt | None:
    """If that session's breaker is open."""
    member = world.member_of_session(session_id)
    if member is None or (breaker := member.sessions[session_id].breaker).open_until <= now:
        return None
    return Halt(member.team.name, member.name, session_id, breaker.reason or "")


def revised(event: E, **fields: object) -> E:
    """Unlike `model_copy` it validates: a journal with one invalid event cannot be restored."""
    return event.model_validate(vars(event) | fields)


def stamped(events: Iterable[ev.Event], at: float | None) -> list[ev.Event]:
    return [event if at is None else revised(event, at=at) for event in events]


def fitting(todos: Iterable[ev.Todo]) -> tuple[ev.Todo, ...]:
    """As many as an event may hold. Finished ones are the first to go."""
    listed = list(todos)
    if len(listed) > ev.MAX_LIST:
        listed.sort(key=lambda todo: todo.status in ("completed", "cancelled"))
    return tuple(listed[: ev.MAX_LIST])
