"""The parts of the app-server's messages that are read."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from agentwatchd.core.model.events import Count, Goal
from agentwatchd.core.model.names import Name, Text

Seconds = Annotated[float, Field(ge=0, le=1e10)]
Milliseconds = Annotated[float, Field(ge=0, le=1e13)]


class Wire(BaseModel):
    """Hooks and rollouts spell the same fields in snake case."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, hide_input_in_errors=True)


class Notification(Wire):
    method: str
    params: dict[str, Any] = {}
    emitted_at_ms: Milliseconds | None = None


class Status(Wire):
    type: str
    active_flags: list[str] = []


class ThreadInfo(Wire):
    id: Name
    cwd: Text | None = None
    path: Text | None = None
    parent_thread_id: Name | None = None
    ephemeral: bool = False
    status: Status
    model: str | None = None
    name: str | None = None
    preview: str = ""  # Its first prompt.
    agent_nickname: str | None = None
    agent_role: str | None = None

    @property
    def title(self) -> str | None:
        """Not the name that Codex first makes of the prompt's own words, which the journal must not hold."""
        name = " ".join((self.name or "").split())
        is_quoted = name.rstrip(".…") in " ".join(self.preview.split())
        return self.agent_role or self.agent_nickname or (None if is_quoted else name)


class Collaboration(Wire):
    mode: str


class Settings(Wire):
    model: str | None = None
    collaboration_mode: Collaboration | None = None


# A goal that met a usage limit is no reason to hold: the limit itself is waited out.
_GOALS: dict[str, Goal] = {
    "paused": "paused",
    "blocked": "blocked",
    "budgetLimited": "out_of_budget",
    "complete": "none",
}


class ThreadGoal(Wire):
    status: str
    updated_at: Seconds = 0
    token_budget: int | None = None
    tokens_used: int = 0


class GoalNews(Wire):
    goal: ThreadGoal | None = None

    @property
    def state(self) -> Goal:
        return _GOALS.get(self.goal.status, "active") if self.goal else "none"


class Tokens(Wire):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0


class TokenUsage(Wire):
    total: Tokens
    last: Tokens = Tokens()


class ReadState(Wire):
    first_unread: Any = None


class ThreadRead(Wire):
    thread: ThreadInfo
    read_state: ReadState | None = None


class Content(Wire):
    text: str = ""


class Item(Wire):
    model_config = ConfigDict(extra="allow")
    type: str
    id: str


class UserMessage(Wire):
    client_id: str | None = None
    content: list[Content] = []


class TurnError(Wire):
    message: str = ""
    codex_error_info: Any = None


class Turn(Wire):
    id: str
    status: str
    items: list[Item] = []
    error: TurnError | None = None
    started_at: Seconds | None = None
    completed_at: Seconds | None = None


class Turns(Wire):
    data: list[Turn]


class Loaded(Wire):
    data: list[Name]
    next_cursor: str | None = None


class Window(Wire):
    used_percent: float
    resets_at: Seconds | None = None


class RateLimits(Wire):
    limit_id: str | None = None  # Some models have limits of their own.
    primary: Window | None = None
    secondary: Window | None = None

    def merged_into(self, earlier: "RateLimits") -> Self:
        """An update leaves out what it has no news of."""
        windows = {name: getattr(self, name) or getattr(earlier, name) for name in ("primary", "secondary")}
        return self.model_copy(update=windows)

    @property
    def resets_at(self) -> float | None:
        """When every window that is used up has begun anew."""
        windows = filter(None, (self.primary, self.secondary))
        return max((w.resets_at for w in windows if w.resets_at and w.used_percent >= 100), default=None)


# Notifications that tell nothing about a turn's progress, by how their method begins.
UNINTERESTING = (
    "account/",
    "app/",
    "autoApprovalReview/",
    "configWarning",
    "deprecationNotice",
    "externalAgentConfig/",
    "guardianWarning",
    "hook/",
    "mcpServer/",
    "model/",
    "modelProvider/",
    "project/",
    "remoteControl/",
    "serverRequest/",
    "skills/",
    "thread/archived",
    "thread/attachment/",
    "thread/compacted",
    "thread/deleted",
    "thread/environment/",
    "thread/prediction/",
    "thread/project/",
    "thread/queue/",
    "thread/readState/",
    "thread/realtime/",
    "thread/reverted",
    "thread/section/",
    "thread/unarchived",
    "turn/diff/",
    "turn/moderationMetadata",
    "warning",
)
