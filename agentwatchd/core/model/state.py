"""What is remembered about sessions, members and teams: facts, from which the rules compute the rest."""

from dataclasses import dataclass, field
from typing import Any, Literal, cast

from agentwatchd.core.model.agenda import Agenda
from agentwatchd.core.model.board import Board, Derived
from agentwatchd.core.model.breaker import Breaker
from agentwatchd.core.model.decisions import CheckOutcome, Evidence, StuckTask, Trigger
from agentwatchd.core.model.events import Ending, JobTerms, Origin, ProcessId, Todo
from agentwatchd.core.model.names import HostName
from agentwatchd.core.model.policy import Mode, Policy
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment
from agentwatchd.core.model.traits import GENERIC, NO_TRAITS, HostTraits

State = Literal["inactive", "caught_up", "still_working", "blocked", "needs_sync"]
# Each holds a session like an Esc, until a person's next prompt.
Word = Literal[
    "told_to_stop", "reopened", "reported_blocked", "goal_paused", "goal_blocked", "goal_out_of_budget"
]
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
    title: str | None = None
    pane: str | None = None
    wakeable: bool = True
    displaced: bool = False  # Another member's session has taken its id.
    ended: Literal["closed", "lost"] | None = None
    ended_at: Moment = LONG_AGO

    cut_short: bool = False  # It ended in mid-turn, or when it was to go on.
    last_event_at: Moment = LONG_AGO
    turn_open: bool = False
    origin: Origin | None = None  # Of its latest turn, like the next three.
    worked: bool = False  # A resumed turn counts with the one that the error cut off.
    ending: Ending | None = None
    told: bool = False  # A person has had news of it.
    judged: bool = False  # Its turns come with an ending or an error's cause.
    announces_turns: bool = False
    settled_at: Moment = LONG_AGO
    tools: dict[str, Moment] = field(default_factory=dict)  # By call: its start, on the host's clock.
    tool_names: dict[str, str] = field(default_factory=dict)  # Of the calls in `tools`.
    inputs: dict[str, Moment] = field(default_factory=dict)
    provider_retry_at: Moment = LONG_AGO
    interrupted: bool = False
    asked_at: Moment | None = None
    only_offered: bool = False  # That question was whether to go on.
    stopped_by: Word | None = None
    planning: bool = False
    spend: Spend = field(default_factory=Spend)  # With its subagents'.
    usage_cursor: str | None = None
    todos: tuple[Todo, ...] = ()  # Of a host's session, which no other session could work off.

    breaker: Breaker = field(default_factory=Breaker)
    # On the host's clock, like the breaker's counts.
    previous_event_at: Moment | None = None
    turn_ended_at: Moment | None = None

    live: Derived[bool] = False  # The root or a descendant of it, and not ended.

    @property
    def has_listener(self) -> bool:
        """Whether a person types its prompts and reads its questions."""
        return not (self.headless or self.parent or self.teammate)

    def evidence(self, count: int, since: float, tool: str | None = None) -> Evidence:
        subagent = f"{self.title} {self.id}" if self.title else self.id
        return Evidence(count=count, since=since, tool=tool or None, subagent=self.parent and subagent)


@dataclass(slots=True)
class Lease:
    state: Literal["still_working", "blocked"]
    until: Moment
    note: str | None = None


@dataclass(slots=True)
class Setback:
    """A run of turns that ended `rate_limited`, or of turns that ended `failed`."""

    since: Moment
    turns: int = 0
    until: Moment = LONG_AGO
    turn_counted: bool = False
    cause: str | None = None  # With one, the turn is resumed whatever the agenda.


@dataclass(slots=True)
class RootHolds:
    """What the root's turns left behind. A new root starts without them."""

    fatal_at: Moment | None = None
    fatal_cause: str | None = None
    rate_limit: Setback | None = None
    outage: Setback | None = None
    background_until: Moment = LONG_AGO
    attended: bool = False

    @property
    def awaits_resume(self) -> bool:
        return self.outage is not None or (self.rate_limit is not None and self.rate_limit.cause is not None)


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
    evidence: Evidence | None = None
    dismissed: bool = False
    shadow: bool = False  # Nobody was told, so it is raised again once its team is active.


@dataclass(slots=True)
class Alarm:
    """A loop that is worth an alert, and not a halt."""

    session: str
    since: Moment
    ends: Moment
    evidence: Evidence


@dataclass(slots=True)
class Job:
    since: Moment
    until: Moment
    terms: JobTerms


@dataclass(slots=True)
class CheckRun:
    """The check of the root's last turn."""

    id: str
    state: Literal[CheckOutcome, "running", "told"] = "running"
    at: Moment = LONG_AGO
    exit_code: int | None = None
    seconds: float = 0


@dataclass(slots=True, eq=False)
class Member:
    name: str
    order: int
    host: HostName = GENERIC
    lead: bool = False
    left_at: Moment | None = None

    todos: tuple[Todo, ...] = ()
    list_changed: bool = False  # Since the last prompt that was neither a nudge nor the host's.
    ticked: int = 0  # Likewise.
    changes: str = ""  # A checksum of each recent call that changed a file.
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
    retry_requested_at: Moment = LONG_AGO
    job: Job | None = None
    check: CheckRun | None = None
    spend: Spend = field(default_factory=Spend)
    metered: Spend = field(default_factory=Spend)  # Against its caps: since its job, its root or a reset.
    spend_news: list[str] = field(default_factory=list)  # What a person has been told of that.
    spawned: list[Moment] = field(default_factory=list)  # Its latest subagents' starts.
    alarms: dict[str, Alarm] = field(default_factory=dict)
    nudges: int = 0
    notices: int = 0
    checks: int = 0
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
        team = self.team
        return (
            max(team.pauses.get(self.key, LONG_AGO), team.paused_until)
            if team.pauses
            else team.all_paused_until
        )

    @property
    def last_root(self) -> Session | None:
        """Even one that has ended."""
        return self.root or self.sessions.get(self.root_id or "")

    @property
    def kept_going(self) -> bool:
        """By its job, or by a policy whose caps can be kept."""
        return self.job is not None or (self.team.policy.keep_going and "no_price" not in self.spend_news)

    @property
    def pushed(self) -> bool:
        """Otherwise it is a conversation, where the next move is the person's."""
        return self.kept_going or (
            self.root is not None and (self.root.teammate or self.root.run is not None)
        )

    @property
    def check_command(self) -> str | None:
        return (self.job and self.job.terms.check) or self.team.policy.check

    @property
    def max_cost(self) -> float | None:
        return (self.job and self.job.terms.max_cost) or self.team.policy.max_cost

    @property
    def max_tokens(self) -> int | None:
        return (self.job and self.job.terms.max_tokens) or self.team.policy.max_tokens

    @property
    def has_fresh_list(self) -> bool:
        return self.list_changed and self.agenda.has_todos

    @property
    def asking_since(self) -> float:
        """When its oldest open permission or question was put. It must have one."""
        return min(min(session.inputs.values()) for session in self.asking.values())

    @property
    def asked_at(self) -> float | None:
        """When its root ended a turn on a question that a person is to answer."""
        root = self.root
        if root is None or root.asked_at is None or self.team.policy.nudge_after_question:
            return None
        return None if root.only_offered and self.pushed else root.asked_at

    @property
    def lost(self) -> bool:
        return self.root_id is not None and self.sessions[self.root_id].ended == "lost"

    @property
    def excused(self) -> bool:
        """Nothing is expected of it for now, so this time does not make it overdue."""
        if (root := self.root) is None:
            return not self.lost
        return bool(root.interrupted or root.stopped_by or root.planning or root.breaker.reason)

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

    @property
    def has_had_its_nudge(self) -> bool:
        """One that was only recorded, in shadow mode, does not count once its team is active."""
        episode = self.episode
        was_sent = (
            self.outstanding or episode.delivered_at is not None or episode.undeliverable_at is not None
        )
        return episode.spent and (self.team.mode == "shadow" or bool(was_sent))

    def unblock(self) -> None:
        self.blocked_at = None
        if (root := self.last_root) and root.stopped_by == "reported_blocked":
            root.stopped_by = None

    def renew_budget(self) -> None:
        """What follows is new work, as after a change of agenda."""
        self.budgets.on_fingerprint, self.cooldown_from = 0, LONG_AGO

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
    cwd: str | None = None  # Of a solo team's session.
    shadow_by_default: bool = False
    members: dict[str, Member] = field(default_factory=dict)
    pauses: dict[str, Moment] = field(default_factory=dict)  # When each ends or ended, by member key.
    observed: Observation = field(default_factory=Observation)
    online_since: Moment = LONG_AGO
    leadless_since: Moment = LONG_AGO
    stuck: Incident | None = None
    untold: list[str] = field(default_factory=list)  # Keys of those whose escalation the lead is to hear.
    board: Board = field(default_factory=Board)  # Last of what is saved, for `Snapshot`.

    key: Derived[str] = ""
    policy: Derived[Policy] = _SET_BY_OWNER
    shortest_silence: Derived[float] = 0  # Before which nothing new can be said of a working member.
    hosts: Derived[dict[str, HostTraits]] = _SET_BY_OWNER
    all_paused_until: Derived[float] = LONG_AGO
    mode: Derived[Mode] = "active"
    leads: Derived[dict[str, Member]] = field(default_factory=dict)
    active: Derived[dict[str, Member]] = field(default_factory=dict)
    online: Derived[dict[str, Member]] = field(default_factory=dict)
    deadline: Derived[float] = FOREVER

    @property
    def paused_until(self) -> float:
        return max(self.pauses.get(WHOLE_TEAM, LONG_AGO), self.all_paused_until)


@dataclass(slots=True)
class Reservation:
    """A job that waits for its session."""

    cwd: str | None
    run: str | None
    terms: JobTerms
    expires: Moment


@dataclass(slots=True)
class Binding:
    """Which member a host's new session is."""

    team: str
    member: str
    session: str | None = None
    cwd: str | None = None
    host: HostName | None = None
