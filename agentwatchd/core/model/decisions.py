"""What the supervisor concluded. Decisions are journalled, and a restart takes them as given."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

from agentwatchd.core.model.events import ReportState
from agentwatchd.core.model.spend import Spend

Trigger = Literal["runtime_activity", "tool_finished", "turn_settled"]
CheckOutcome = Literal["passed", "failed", "unstartable"]
Outcome = Literal["delivered", "unconfirmed", "superseded", "undeliverable"]


class AgendaEntry(TypedDict):
    task: str
    subject: str
    kind: str
    reason: str
    review_obligation: str | None


class StuckTask(TypedDict):
    """Why a task is on nobody's agenda."""

    task: str
    subject: str
    kind: Literal["cycle", "unowned", "holder_absent", "no_reviewer", "broken_dependency", "needs_user"]


class Evidence(TypedDict):
    """What was seen of a loop, or of a silence."""

    count: int
    since: float
    tool: str | None
    subagent: str | None


class Halt(NamedTuple):
    """The answer to an event of a session whose breaker is open."""

    team: str
    member: str
    session: str
    reason: str


class Fact(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    at: float
    team: str
    member: str | None = None


class MemberFact(Fact):
    member: str


class Stall(MemberFact):
    type: Literal["stall"] = "stall"
    reason: Trigger


class Accept(MemberFact):
    type: Literal["accept"] = "accept"
    state: ReportState
    until: float
    note: str | None = None


class Refuse(MemberFact):
    type: Literal["refuse"] = "refuse"
    reason: str


class Nudge(MemberFact):
    type: Literal["nudge"] = "nudge"
    id: str
    session: str
    reason: str
    fingerprint: str
    text: str
    agenda: list[AgendaEntry]
    shadow: bool = False  # Recorded, not sent.
    trial: bool = False  # A shadow nudge of `auto` mode, which leaves the episode unspent.
    inline: bool = False  # It rides on the reply to the event that caused it.
    after_rate_limit: bool = False


class Notice(MemberFact):
    """News for a lead about its team. It waits for the same holds as a nudge, and costs no budget."""

    type: Literal["notice"] = "notice"
    id: str
    session: str
    reason: Literal["team_notice"] = "team_notice"
    text: str
    about: list[str]


class Delivery(MemberFact):
    """How a nudge or a notice ended. `unconfirmed` may have arrived, so it counts as delivered."""

    type: Literal["delivery"] = "delivery"
    id: str
    outcome: Outcome
    reason: str = ""
    host_busy: bool = False

    @classmethod
    def of(cls, message: Nudge | Notice, at: float, outcome: Outcome) -> Self:
        return cls(at=at, team=message.team, member=message.member, id=message.id, outcome=outcome)


class Trip(MemberFact):
    type: Literal["trip"] = "trip"
    session: str
    reason: str
    until: float
    shadow: bool = False
    evidence: Evidence | None = None


class Warn(MemberFact):
    """Word to an agent in mid-turn that it is close to a trip. It rides on the reply to its call."""

    type: Literal["warn"] = "warn"
    session: str
    reason: str
    text: str
    evidence: Evidence


class Check(MemberFact):
    """Run the operator's definition of done."""

    type: Literal["check"] = "check"
    id: str
    session: str


class Checked(MemberFact):
    type: Literal["checked"] = "checked"
    id: str
    outcome: CheckOutcome
    exit_code: int | None = None  # None if it did not start, or was killed at its timeout.
    seconds: float = 0


class News(MemberFact):
    """A person is told once, as of a job's end."""

    type: Literal["news"] = "news"
    reason: str
    since: float  # The job's start; without one, the turn's end.
    spend: Spend
    check: CheckOutcome | None = None
    shadow: bool = False


class Escalate(Fact):
    type: Literal["escalate"] = "escalate"
    reason: str
    since: float
    detail: str | None = None  # Such as a blocked member's note.
    evidence: Evidence | None = None
    snags: list[StuckTask] = []
    abort: list[str] = []  # Hung sessions to halt, where the operator opted in.
    shadow: bool = False


class Resolve(Fact):
    """The cause of an escalation has ended; of a trip, when the reason is `breaker_open`."""

    type: Literal["resolve"] = "resolve"
    reason: str


class Woke(Fact):
    """The daemon was not watching for `away` seconds, or the clock was set back by that much."""

    type: Literal["woke"] = "woke"
    team: str = ""
    away: float


class Forget(Fact):
    """Long-ended sessions of a member, departed members, finished tasks, or else a whole finished team."""

    type: Literal["forget"] = "forget"
    sessions: list[str] = []
    members: list[str] = []
    tasks: list[str] = []

    @property
    def is_whole_team(self) -> bool:
        return not (self.member or self.members or self.tasks)


Decision = (
    Stall
    | Accept
    | Refuse
    | Nudge
    | Notice
    | Delivery
    | Trip
    | Escalate
    | Resolve
    | Woke
    | Forget
    | Warn
    | Check
    | Checked
    | News
)
