"""A session as adapters may know it: a copy of a few of the journal's facts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from agentwatchd.core.model.decisions import Halt
from agentwatchd.core.model.events import ProcessId
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.model.times import LONG_AGO


class Seat(NamedTuple):
    team: str
    member: str


class SessionView(NamedTuple):
    """With only its id, that of a session which the journal has yet to hear of."""

    id: str
    seat: Seat = Seat("", "")
    solo: bool = False
    board_source: str | None = None
    host: str | None = None
    parent: str | None = None
    is_root: bool = False
    cwd: str | None = None
    transcript: str | None = None
    headless: bool = False
    run: str | None = None
    process: ProcessId | None = None
    ended: str | None = None
    ended_at: float = LONG_AGO
    turn_open: bool = False
    interrupted: bool = False
    planning: bool = False
    pushed: bool = False
    ending: str | None = None
    usage_cursor: str | None = None
    heard_at: float = LONG_AGO  # By the host's clock, like the next two.
    recent_steps: Sequence[float] = ()
    calls: Mapping[str, float] = {}
    dialogs: Mapping[str, float] = {}
    trip: str | None = None  # Its breaker's reason, until that is reset or a turn follows the cool-down.
    halted_until: float = LONG_AGO

    @classmethod
    def of(cls, member: Member, session: Session) -> Self:
        team, breaker = member.team, session.breaker
        return cls(
            id=session.id,
            seat=Seat(team.name, member.name),
            solo=team.solo,
            board_source=team.board.source,
            host=session.host,
            parent=session.parent,
            is_root=session is member.root,
            cwd=session.cwd,
            transcript=session.transcript,
            headless=session.headless,
            run=session.run,
            process=session.process,
            ended=session.ended,
            ended_at=session.ended_at,
            turn_open=session.turn_open,
            interrupted=session.interrupted,
            planning=session.planning,
            pushed=member.pushed,
            ending=session.ending,
            usage_cursor=session.usage_cursor,
            heard_at=LONG_AGO if session.previous_event_at is None else session.previous_event_at,
            recent_steps=tuple(breaker.steps),
            calls=dict(session.tools),
            dialogs=dict(session.inputs),
            trip=breaker.reason,
            halted_until=breaker.open_until,
        )

    def halt(self, now: float) -> Halt | None:
        """If its breaker is open."""
        return Halt(*self.seat, self.id, self.trip or "") if self.halted_until > now else None
