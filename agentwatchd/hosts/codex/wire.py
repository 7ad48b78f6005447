"""The parts of the app-server's messages that are read."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from agentwatchd.core.model.names import Name, Text

Seconds = Annotated[float, Field(ge=0, le=1e10)]
Milliseconds = Annotated[float, Field(ge=0, le=1e13)]


class Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True)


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


class Turns(Wire):
    data: list[Turn]


class Loaded(Wire):
    data: list[Name]
    next_cursor: str | None = None


class Window(Wire):
    used_percent: float
    resets_at: Seconds | None = None


class RateLimits(Wire):
    primary: Window | None = None
    secondary: Window | None = None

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
    "thread/goal/",
    "thread/name/",
    "thread/prediction/",
    "thread/project/",
    "thread/queue/",
    "thread/readState/",
    "thread/realtime/",
    "thread/reverted",
    "thread/section/",
    "thread/settings/",
    "thread/unarchived",
    "turn/diff/",
    "turn/moderationMetadata",
    "warning",
)
