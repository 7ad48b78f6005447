"""Everything that can be told to the supervisor."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass
from pydantic_core import PydanticUseDefault

from agentwatchd.core.model.names import HostName, Label, Name, Text
from agentwatchd.core.model.spend import CostCap, TokenCap
from agentwatchd.core.model.times import DAY, Timestamp
from agentwatchd.core.model.traits import GENERIC

MAX_LIST = 1000

TaskStatus = Literal["pending", "in_progress", "completed"]
ReviewState = Literal["requested", "started", "changes_requested", "approved"]
ReportState = Literal["still_working", "blocked", "caught_up"]
Origin = Literal["person", "nudge", "host"]
TurnOutcome = Literal["completed", "failed", "interrupted", "rate_limited", "fatal"]
Ending = Literal["announces", "progress", "offers", "unclear", "done", "needs_person", "degenerate"]
Goal = Literal["none", "active", "paused", "blocked", "out_of_budget"]
CallKind = Literal["change", "wait", "talk", "cleanup"]
Count = Annotated[int, Field(ge=0, le=10**12)]

T = TypeVar("T")


def _default_if_null(value: object) -> object:
    if value is None:
        raise PydanticUseDefault
    return value


# Many encoders write null for a field that is not set.
OrNull = Annotated[T, BeforeValidator(_default_if_null)]


_CONFIG = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


class Model(BaseModel):
    model_config = _CONFIG | {"frozen": True}


class Review(Model):
    id: OrNull[Label] = ""
    reviewer: Label | None = None
    state: ReviewState


@dataclass(
    frozen=True, slots=True, kw_only=True, config=_CONFIG
)  # As a model it takes five times the memory.
class Task:
    id: Name
    subject: OrNull[Text] = ""
    status: TaskStatus
    owner: Label | None = None
    blocked_by: OrNull[Annotated[tuple[Name, ...], Field(max_length=MAX_LIST, fail_fast=True)]] = ()
    needs_clarification: Literal["lead", "user"] | None = None
    review: Review | None = None
    note: Text | None = Field(default=None, description="The last word of its reviewer or lead")


class Todo(Model):
    text: Text
    status: Literal["pending", "in_progress", "completed", "cancelled"]


class ProcessId(Model):
    """A process on the daemon's machine. Its start tells it from a later one with the same id."""

    pid: int = Field(gt=0, lt=2**31)
    started: float


class JobTerms(Model):
    """How far a member is pushed. What is left out is taken from the policy."""

    duration: float = Field(gt=0, le=365 * DAY, description="Seconds")
    check: Text | None = Field(None, description="A shell command whose exit code 0 means done")
    environment: dict[Label, Text] = Field({}, max_length=100, description="Added to the check's")
    max_cost: CostCap | None = None
    max_tokens: TokenCap | None = None


class TeamEvent(Model):
    team: Name
    id: Annotated[str, Field(min_length=1, max_length=500)] | None = None
    at: Timestamp | None = None
    received: Timestamp | None = Field(None, description="In an export: when the daemon took the event")


class MemberEvent(TeamEvent):
    member: Name


class RuntimeEvent(MemberEvent):
    session: Name | None = None


# The board


class MemberJoined(MemberEvent):
    type: Literal["member_joined"] = "member_joined"
    host: OrNull[HostName] = GENERIC
    lead: OrNull[bool] = False


class MemberLeft(MemberEvent):
    type: Literal["member_left"] = "member_left"


class TaskUpdated(TeamEvent):
    type: Literal["task_updated"] = "task_updated"
    task: Task


class TaskDeleted(TeamEvent):
    type: Literal["task_deleted"] = "task_deleted"
    task_id: Name


class BoardMirrored(TeamEvent):
    """The board is a copy of a host's files, so it is changed there."""

    type: Literal["board_mirrored"] = "board_mirrored"
    source: Text | None = Field(None, description="Where to change it; null hands the board to the daemon")
    shadow: bool = Field(False, description="The team's mode is `shadow` unless configured")


class TodosReplaced(MemberEvent):
    type: Literal["todos_replaced"] = "todos_replaced"
    todos: Annotated[tuple[Todo, ...], Field(max_length=MAX_LIST, fail_fast=True)]
    session: Name | None = Field(None, description="A list from any session but the root is ignored")


class Report(MemberEvent):
    type: Literal["report"] = "report"
    state: ReportState
    note: Text | None = None
    fingerprint: Label | None = None
    task_ids: OrNull[Annotated[tuple[Text, ...], Field(max_length=MAX_LIST, fail_fast=True)]] = ()
    lease: float | None = None
    failed_check: Literal["identity_mismatch", "invalid_report_token"] | None = Field(
        None, description="Set by the MCP server, which alone can check a caller and its token"
    )


# Runtime


class SessionStarted(RuntimeEvent):
    type: Literal["session_started"] = "session_started"
    parent: Name | None = None
    host: HostName | None = Field(None, description="Set by the adapter that serves this session")
    cwd: Text | None = None
    transcript: Text | None = None
    headless: bool = Field(False, description="The session cannot be woken once its turn has ended")
    run: Name | None = Field(None, description="The `agentwatchd run` that supervises it")
    solo: bool = Field(False, description="The team was made up for this session alone")
    teammate: bool = Field(False, description="A lead directs it, and no person reads its questions")
    process: ProcessId | None = Field(None, description="Set by an adapter that can see the host's process")
    resumed: bool = Field(False, description="A person has reopened it, perhaps only to read")
    title: Label | None = Field(None, description="The host's own name for it")
    pane: Label | None = Field(None, description="Its tmux pane, such as `%3`")
    wakeable: bool | None = Field(None, description="False if a nudge cannot reach it once it is idle")


class SessionEnded(RuntimeEvent):
    type: Literal["session_ended"] = "session_ended"
    outcome: OrNull[Literal["closed", "lost"]] = "closed"


class TurnStarted(RuntimeEvent):
    type: Literal["turn_started"] = "turn_started"
    origin: Origin | None = None
    stops: bool = Field(
        False, description="Its prompt says to stop, to wait for the person or to leave the rest"
    )


class TurnSettled(RuntimeEvent):
    type: Literal["turn_settled"] = "turn_settled"
    outcome: OrNull[TurnOutcome] = "completed"
    retry_at: Timestamp | None = None
    background: OrNull[Annotated[int, Field(ge=0, le=1_000_000)]] = 0
    asked: OrNull[bool] = False
    can_continue: bool = Field(False, description="The host is waiting, and takes a nudge in the reply")
    ending: Ending | None = Field(None, description="Without one, the member is judged by its agenda alone")
    cause: Label | None = Field(
        None, description="An error's class. It makes a failed turn count as work left"
    )
    host_resumes: bool = Field(False, description="The host will go on by itself at `retry_at`")


class Step(RuntimeEvent):
    type: Literal["step"] = "step"
    empty: OrNull[bool] = False
    toolless: bool = Field(False, description="The host says that it called no tool, though the turn goes on")


class ToolStarted(RuntimeEvent):
    type: Literal["tool_started"] = "tool_started"
    call: Label = ""
    tool: Label = ""


class ToolFinished(RuntimeEvent):
    type: Literal["tool_finished"] = "tool_finished"
    call: Label = ""
    tool: Label = ""
    digest: Label | None = None
    kind: CallKind | None = Field(
        None, description="It changed a file, waited, only talked, or deleted a task"
    )
    failure: Label | None = Field(None, description="If it failed: a digest of the error alone")
    action: Label | None = Field(None, description="A digest of the program that a shell tool ran")
    can_warn: bool = Field(False, description="The host takes a warning for the agent in the reply")


class RuntimeActivity(RuntimeEvent):
    type: Literal["runtime_activity"] = "runtime_activity"


class ProviderWaiting(RuntimeEvent):
    type: Literal["provider_waiting"] = "provider_waiting"
    retry_at: Timestamp | None = None
    cause: Label | None = Field(None, description="The error's class, if it is a rate limit")


class ModeChanged(RuntimeEvent):
    """What is left out stays as it was."""

    type: Literal["mode_changed"] = "mode_changed"
    planning: bool | None = None
    goal: Goal | None = None


class Compacted(RuntimeEvent):
    type: Literal["compacted"] = "compacted"


class InputRequested(RuntimeEvent):
    type: Literal["input_requested"] = "input_requested"
    request: OrNull[Label] = ""
    kind: OrNull[Literal["permission", "question"]] = "permission"


class InputResolved(RuntimeEvent):
    type: Literal["input_resolved"] = "input_resolved"
    request: OrNull[Label] = ""
    kind: OrNull[Literal["permission", "question"]] = "permission"


class Usage(MemberEvent):
    """One model call. It can be told late, so it is no sign of work."""

    type: Literal["usage"] = "usage"
    session: Name | None = None
    model: Label = ""
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    cost: float | None = Field(None, ge=0, le=1e9, description="In US dollars; null if there is no price")
    estimated: bool = False
    cursor: Label | None = Field(
        None, description="Set by an adapter, to count nothing twice after a restart"
    )


# The feed


class FeedLost(MemberEvent):
    type: Literal["feed_lost"] = "feed_lost"


class FeedRestored(MemberEvent):
    type: Literal["feed_restored"] = "feed_restored"


# The operator


class Paused(TeamEvent):
    type: Literal["paused"] = "paused"
    member: Name | None = None
    until: Timestamp | None = None


class Resumed(TeamEvent):
    type: Literal["resumed"] = "resumed"
    member: Name | None = None


class NudgeRequested(MemberEvent):
    type: Literal["nudge_requested"] = "nudge_requested"


class BreakerReset(MemberEvent):
    type: Literal["breaker_reset"] = "breaker_reset"
    session: Name | None = None


class Bound(MemberEvent):
    """A host's session, or new ones in a directory, are this member. With neither, its bindings end."""

    type: Literal["bound"] = "bound"
    session: Name | None = None
    cwd: Text | None = None


class KeepGoing(MemberEvent):
    type: Literal["keep_going"] = "keep_going"
    terms: JobTerms | None = Field(None, description="Null ends the job")


class Dismissed(TeamEvent):
    """An open escalation no longer needs a person. It is still resolved when its cause ends."""

    type: Literal["dismissed"] = "dismissed"
    member: Name | None = None
    reason: Label


class GlobalEvent(TeamEvent):
    team: Literal[""] = ""


class JobReserved(GlobalEvent):
    """A job for the next session to start in that directory, or under that run."""

    type: Literal["job_reserved"] = "job_reserved"
    cwd: Text | None = None
    run: Name | None = None
    terms: JobTerms | None = Field(None, description="Null withdraws it")


class AllPaused(GlobalEvent):
    type: Literal["all_paused"] = "all_paused"
    until: Timestamp | None = Field(None, description="Null for no end; a past time resumes")


class DirectoryIgnored(GlobalEvent):
    type: Literal["directory_ignored"] = "directory_ignored"
    cwd: Text
    ignored: bool = True


# Naming an unknown member in one of these does not make it exist.
CREATES_NOTHING = (Report, MemberLeft, FeedLost, FeedRestored, NudgeRequested, BreakerReset, Usage, Dismissed)
OperatorEvent = (
    Paused
    | Resumed
    | NudgeRequested
    | BreakerReset
    | Bound
    | BoardMirrored
    | KeepGoing
    | Dismissed
    | JobReserved
    | AllPaused
    | DirectoryIgnored
)
Event = (
    MemberJoined
    | MemberLeft
    | TaskUpdated
    | TaskDeleted
    | TodosReplaced
    | Report
    | SessionStarted
    | SessionEnded
    | TurnStarted
    | TurnSettled
    | Step
    | ToolStarted
    | ToolFinished
    | RuntimeActivity
    | ProviderWaiting
    | ModeChanged
    | Compacted
    | Usage
    | InputRequested
    | InputResolved
    | FeedLost
    | FeedRestored
    | OperatorEvent
)
RUNTIME_TYPES = frozenset(RuntimeEvent.__subclasses__())  # `isinstance` is slow on models.
TaggedEvent = Annotated[Event, Field(discriminator="type")]
