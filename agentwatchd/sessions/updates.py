"""The two things that an adapter can tell the tracker, and what it hears back."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.events import ProcessId, Task
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.sessions.observations import Observation
from agentwatchd.sessions.view import Seat, SessionView

Translate = Callable[[SessionView], Iterable[Observation]]  # Pure: it runs inside the writer's round.
Answer = Halt | Nudge | Warn | None


@dataclass(frozen=True, slots=True)
class Sighting:
    """Who and where a session is. A field that is None leaves what the journal has."""

    session: str
    parent: str | None = None
    cwd: str | None = None
    transcript: str | None = None
    headless: bool | None = None
    run: str | None = None
    process: ProcessId | None = None
    title: str | None = None  # The host's own name for it; for a subagent, its role.
    pane: str | None = None
    wakeable: bool | None = None  # False if no nudge can reach it once it is idle.
    teammate: Seat | None = None  # Where the host itself says who the session is.
    wanted: Seat | None = None  # Where its user does; it is taken only if it is free.


class Report(NamedTuple):
    """News of one session. A bare id will do for one that the journal has, and is ignored for any other."""

    session: Sighting | str
    seen: Iterable[Observation] | Translate = ()
    at: float | None = None  # For the observations that have no time of their own.
    reply_by: float = LONG_AGO  # Until then, the host is waiting and would hear a nudge.

    @property
    def session_id(self) -> str:
        return self.session if isinstance(self.session, str) else self.session.session


class Teammate(NamedTuple):
    name: str
    host: str
    lead: bool


class TeamCopy(NamedTuple):
    """A team as another program's files have it. Whoever and whatever is not listed is gone."""

    name: str
    source: str
    members: Sequence[Teammate]
    tasks: Sequence[Task]
    unread_tasks: Container[str] = ()  # Their files cannot be read: the journal has their last good value.
    shadow: bool = False
    owns_sessions: bool = False  # A member's session ends when it leaves.


Update = Report | TeamCopy
