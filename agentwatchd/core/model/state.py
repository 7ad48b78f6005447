"""What is remembered about sessions, members and teams: facts, from which the rules compute the rest."""

from dataclasses import dataclass, field
from typing import Any, Literal, cast

from agentwatchd.core.model.agenda import Agenda
from agentwatchd.core.model.board import Board, Derived
from agentwatchd.core.model.breaker import Breaker
from agentwatchd.core.model.decisions import StuckTask, Trigger
from agentwatchd.core.model.events import ProcessId, Todo
from agentwatchd.core.model.names import HostName
from agentwatchd.core.model.policy import Mode, Policy
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment
from agentwatchd.core.model.traits import GENERIC, NO_TRAITS, HostTraits

State = Literal["inactive", "caught_up", "still_working", "blocked", "needs_sync"]
WHOLE_TEAM = ""  # Stands where a member's key would.
_SET_BY_OWNER = cast(Any, None)


@dataclass(slots=True)
class Session:
    id: str
    top: str  # Its furthest ancestor, or itself.
    parent: str | None = None
    rank: int = 0  # The higher, the more lately it became root.
    host: HostName | None = None
    cwd: str | None = None
    transcript: str | None = None
    headless: bool = False
    run: str | None = None
    teammate: bool = False
    process: ProcessId | None = None
    ended: Literal["closed", "lost"] | None = None
    ended_at: Moment = LONG_AGO

    turn_open: bool = False
    announces_turns: bool = False
    settled_at: Moment = LONG_AGO
    tools: dict[str, Moment] = field(default_factory=dict)  # By call: its start, on the host's clock.
    inputs: dict[str, Moment] = field(default_factory=dict)
    provider_retry_at: Moment = LONG_AGO
    interrupted: bool = False
    asked_at: Moment | None = None
    todos: tuple[Todo, ...] = ()  # Of a host's session, which no other session could work off.

    breaker: Breaker = field(default_factory=Breaker)
    # On the host's clock, like the breaker's counts.
    previous_event_at: Moment | None = None
    turn_ended_at: Moment | None = None

    live: Derived[bool] = False  # The root or a descendant of it, and not ended.


@dataclass(slots=True)
class Lease:
    state: Literal["still_working", "blocked"]
    until: Moment
    note: str | None = None


@dataclass(slots=True)
class RateLimit:
    """A run of turns that ended `rate_limited`."""

    since: Moment
    turns: int = 0
    until: Moment = LONG_AGO
    turn_counted: bool = False


@dataclass(slots=True)
class RootHolds:
    """What the root's turns left behind. A new root starts without them."""

    fatal_at: Moment | None = None
    rate_limit: RateLimit | None = None
    background_until: Moment = LONG_AGO
    attended: bool = False


@dataclass(slots=True)
class Episode:
    """One stretch of idleness, which gets one nudge."""

    spent: bool = False
    tried: bool = False  # `auto` mode has recorded its shadow nudge.
    delivered_at: Moment | None = None
    undeliverable_at: Moment | None = None


@dataclass(slots=True)
class Budgets:
    """Charged when a nudge is decided and refunded if it is not sent, so a crash cannot overspend."""

    on_fingerprint: int = 0
    without_progress: int = 0
    sent_at: list[Moment] = field(default_factory=list)
    awaits_turn: bool = False  # The last nudge's turn has not ended yet.
    refunded: bool = False

    def refund(self) -> None:
        """Once, though a nudge can be both overtaken by a rate-limited turn and superseded."""
        if not self.refunded:
            self.on_fingerprint = max(self.on_fingerprint - 1, 0)
            self.without_progress = max(self.without_progress - 1, 0)
        self.awaits_turn, self.refunded = False, True


@dataclass(slots=True)
class Outstanding:
    """A nudge or notice that is decided and not yet delivered."""

    id: str
    session: str
    reason: str
    fingerprint: str | None = None  # None on a notice.
    about: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Incident:
    since: Moment
    raised_at: Moment
    detail: str | None = None  # A trip's rule, or a blocked member's note.
    snags: list[StuckTask] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Member:
    name: str
    order: int
    host: HostName = GENERIC
    lead: bool = False
    left_at: Moment | None = None

    todos: tuple[Todo, ...] = ()
    agenda_changed_at: Moment = LONG_AGO
    lease: Lease | None = None
    stall: Trigger | None = None
    blocked_at: Moment | None = None
    blocked_raised: bool = False
    overdue_from: Moment = LONG_AGO

    sessions: dict[str, Session] = field(default_factory=dict)
    root_id: str | None = None  # Stays when the root has ended and none took over.
    offline_since: Moment = LONG_AGO
    last_event_at: Moment = LONG_AGO
    idle_floor: Moment = LONG_AGO  # Silence before this was not observed, so it is not idleness.
    watched_since: Moment = LONG_AGO
    blind_since: Moment | None = None
    holds: RootHolds = field(default_factory=RootHolds)

    episode: Episode = field(default_factory=Episode)
    budgets: Budgets = field(default_factory=Budgets)
    cooldown_from: Moment = LONG_AGO
    host_busy_until: Moment = LONG_AGO
    manual_retry: bool = False
    nudges: int = 0
    notices: int = 0
    outstanding: Outstanding | None = None
    escalations: dict[str, Incident] = field(default_factory=dict)
    last_record: int = 0  # Its newest journal record, which links to the one before.

    key: Derived[str] = ""
    team: Derived["Team"] = _SET_BY_OWNER
    agenda: Derived[Agenda] = field(default_factory=Agenda)
    root: Derived[Session | None] = None  # None while offline.
    busy: Derived[dict[str, Session]] = field(default_factory=dict)
    asking: Derived[dict[str, Session]] = field(default_factory=dict)
    tripped: Derived[dict[str, Session]] = field(default_factory=dict)
    deadline: Derived[float] = FOREVER

    @property
    def active(self) -> bool:
        return self.left_at is None

    @property
    def traits(self) -> HostTraits:
        return self.team.hosts.get(self.host, NO_TRAITS)

    @property
    def idle_since(self) -> float:
        return max(self.last_event_at, self.idle_floor)

    @property
    def unsynced_since(self) -> float:
        """In the future while a lease runs."""
        return max(self.agenda_changed_at, self.lease.until) if self.lease else self.agenda_changed_at

    @property
    def paused_until(self) -> float:
        pauses = self.team.pauses
        return max(pauses.get(self.key, LONG_AGO), pauses.get(WHOLE_TEAM, LONG_AGO)) if pauses else LONG_AGO

    @property
    def asked_at(self) -> float | None:
        """When its root ended a turn on a question that a person is to answer."""
        if self.root is None or self.root.asked_at is None or self.team.policy.nudge_after_question:
            return None
        return self.root.asked_at

    @property
    def lost(self) -> bool:
        return self.root_id is not None and self.sessions[self.root_id].ended == "lost"

    @property
    def excused(self) -> bool:
        """Nothing is expected of it for now, so this time does not make it overdue."""
        return self.root.interrupted or bool(self.root.breaker.reason) if self.root else not self.lost

    def state(self, now: float) -> State:
        if self.left_at is not None:
            return "inactive"
        if not self.agenda.size:
            return "caught_up"
        return self.lease.state if self.lease and self.lease.until > now else "needs_sync"

    def before_excuse_ends(self, now: float) -> None:
        if self.excused:
            self.overdue_from = now

    def new_episode(self) -> None:
        if self.episode.spent or self.episode.tried:
            self.episode = Episode()

    def made_progress(self, now: float) -> None:
        self.budgets.without_progress = 0
        self.overdue_from = now
        self.new_episode()


@dataclass(slots=True)
class Observation:
    """What `auto` mode has seen of a team."""

    evaluations: int = 0
    would_be_nudges: int = 0
    reports: int = 0
    refusals: int = 0
    ready: bool = False


@dataclass(slots=True, eq=False)
class Team:
    name: str
    order: int
    created_at: Moment
    changed_at: Moment = LONG_AGO
    solo: bool = False
    shadow_by_default: bool = False
    members: dict[str, Member] = field(default_factory=dict)
    board: Board = field(default_factory=Board)
    pauses: dict[str, Moment] = field(default_factory=dict)  # When each ends or ended, by member key.
    observed: Observation = field(default_factory=Observation)
    online_since: Moment = LONG_AGO
    leadless_since: Moment = LONG_AGO
    stuck: Incident | None = None
    untold: list[str] = field(default_factory=list)  # Keys of those whose escalation the lead is to hear.

    key: Derived[str] = ""
    policy: Derived[Policy] = _SET_BY_OWNER
    shortest_silence: Derived[float] = 0  # Before which nothing new can be said of a working member.
    hosts: Derived[dict[str, HostTraits]] = _SET_BY_OWNER
    mode: Derived[Mode] = "active"
    leads: Derived[dict[str, Member]] = field(default_factory=dict)
    online: Derived[dict[str, Member]] = field(default_factory=dict)
    deadline: Derived[float] = FOREVER


@dataclass(slots=True)
class Binding:
    """Which member a host's new session is."""

    team: str
    member: str
    session: str | None = None
    cwd: str | None = None
    host: HostName | None = None
