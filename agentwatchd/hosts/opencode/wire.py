"""The little that is read of OpenCode's payloads, and the form of its ids."""

import re
from hashlib import blake2b
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, ConfigDict, Field, StringConstraints
from pydantic_core import from_json

from agentwatchd.core.model.events import Count
from agentwatchd.core.model.names import MAX_NAME, MAX_TEXT, whole_characters

SessionId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,128}$")]
Short = Annotated[str, AfterValidator(lambda text: text[:MAX_NAME])]
Long = Annotated[str, AfterValidator(lambda text: text[:MAX_TEXT])]
Millis = Annotated[float, Field(ge=0, lt=1e14)]
Dollars = Annotated[float, Field(ge=0, le=1e9)]

ABORTED = "MessageAbortedError"
_PLACEHOLDER = re.compile(r"(New|Child) session - \d{4}-")


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True)


def at_path(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class SessionInfo(Model):
    id: SessionId
    directory: Long
    parent: SessionId | None = at_path("parentID")
    agent: str | None = None
    provider: str | None = at_path("model", "providerID")
    model: str | None = at_path("model", "id")
    variant: str | None = at_path("model", "variant")
    archived: Millis | None = at_path("time", "archived")
    undone: str | None = at_path("revert", "messageID")
    title: Short = ""

    @property
    def name(self) -> str | None:
        return None if _PLACEHOLDER.match(self.title) else self.title or None


class Error(Model):
    name: str = ""
    status: int | None = at_path("data", "statusCode")
    message: str = at_path("data", "message", default="")
    retry_after: str = at_path("data", "responseHeaders", "retry-after", default="")
    retry_after_ms: str = at_path("data", "responseHeaders", "retry-after-ms", default="")
    body: str = at_path("data", "responseBody", default="")


class Tokens(Model):
    """None of these includes another."""

    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    cache_read: Count = at_path("cache", "read", default=0)
    cache_write: Count = at_path("cache", "write", default=0)


class Message(Model):
    id: str
    role: str
    parent: str | None = at_path("parentID")
    created: Millis = at_path("time", "created", default=0)
    completed: Millis | None = at_path("time", "completed")
    finish: str | None = None
    agent: str | None = None
    model_id: str = at_path("modelID", default="")
    output_format: str = at_path("format", "type", default="text")
    system: str | None = None  # A client's own instructions, which hold for this prompt alone.
    error: Error | None = None


class Part(Model):
    type: str
    message: str = Field(validation_alias="messageID")
    text: str = ""
    synthetic: bool = False
    reason: str | None = None
    call: Short = at_path("callID", default="")
    tool: Short = ""
    status: str = at_path("state", "status", default="")
    input: Any = at_path("state", "input")
    output: Any = at_path("state", "output")
    error: Any = at_path("state", "error")
    exit: Any = at_path("state", "metadata", "exit")
    cost: Dollars = 0
    tokens: Tokens | None = None


class StoredMessage(Model):
    info: Message
    parts: list[Part]


class Todo(Model):
    content: Long
    status: str


class Status(Model):
    type: str
    next: Millis | None = None
    message: str = ""
    reason: str | None = at_path("action", "reason")


class Event(Model):
    session: SessionId = Field(validation_alias="sessionID")


class SessionUpdated(Event):
    info: SessionInfo


class SessionCreated(SessionUpdated):
    pass


class SessionDeleted(Event):
    pass


class StatusChanged(Event):
    status: Status


class Failed(Event):
    error: Error = Error()


class MessageUpdated(Event):
    info: Message


class PartUpdated(Event):
    part: Part


class Delta(Event):
    pass


class Compacted(Event):
    pass


class TodosUpdated(Event):
    todos: list[Todo] = Field(fail_fast=True)


class Asked(Event):
    id: Short
    permission: str | None = None  # None on a question.
    call: Short | None = at_path("tool", "callID")


class Answered(Event):
    request: Short = Field(validation_alias="requestID")
    reply: str | None = None  # None on a question.


class Dismissed(Answered):
    pass


DELTA = "message.part.delta"
EVENTS: dict[str, type[Event]] = {
    "session.created": SessionCreated,
    "session.updated": SessionUpdated,
    "session.deleted": SessionDeleted,
    "session.status": StatusChanged,
    "session.error": Failed,
    "session.compacted": Compacted,
    "message.updated": MessageUpdated,
    "message.part.updated": PartUpdated,
    DELTA: Delta,
    "todo.updated": TodosUpdated,
    "permission.asked": Asked,
    "permission.replied": Answered,
    "question.asked": Asked,
    "question.replied": Answered,
    "question.rejected": Dismissed,
}
# The beginnings of the types that are known, and say nothing about a session's work.
IGNORED = (
    *("sync", "server.", "global.", "plugin.", "catalog.", "reference.", "integration.", "installation."),
    *("session.idle", "session.diff", "message.removed", "message.part.removed"),
    *("file.", "lsp.", "mcp.", "vcs.", "pty.", "tui.", "project.", "command.", "models-dev."),
    *(f"session.next.{kind}" for kind in ("agent.", "model.", "moved", "prompt.", "context.", "synthetic")),
    *(f"session.next.{kind}" for kind in ("shell.", "revert.", "retried", "text.started", "tool.progress")),
    *(f"session.next.{kind}.{edge}" for kind in ("reasoning", "tool.input") for edge in ("started", "ended")),
    *("session.next.compaction.started", "session.next.compaction.delta"),
)


class Frame(Model):
    id: Short = ""
    type: str
    properties: Any = None


def loads(text: bytes) -> Any:
    return from_json(whole_characters(text))


# An id starts with the low 36 bits of its time in milliseconds, then a 12-bit counter.
_EVENT_ID = re.compile(r"evt_([0-9a-f]{9})[0-9a-f]{3}")
_PERIOD = 1 << 36
_OURS = "agentwd"


def time_of(event_id: str, now: float) -> float:
    """When the host made an event, on its own clock."""
    if not (match := _EVENT_ID.match(event_id)):
        return now
    low = int(match[1], 16)
    return (low + round((now * 1000 - low) / _PERIOD) * _PERIOD) / 1000


def message_id(session: str, prompt_id: str, at: float) -> str:
    """In OpenCode's own form, and the same at every attempt, so that it can be looked up."""
    unique = blake2b(f"{session} {prompt_id}".encode(), digest_size=5).hexdigest()
    return f"msg_{int(at * 1000) % _PERIOD:09x}{unique[:3]}{_OURS}{unique[3:]}"


def is_ours(message: str) -> bool:
    return message.startswith(_OURS, len("msg_") + 12)
