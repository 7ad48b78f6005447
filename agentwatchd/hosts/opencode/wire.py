"""The little that is read of OpenCode's payloads, and the form of its ids."""

import re
from hashlib import blake2b
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, ConfigDict, Field, StringConstraints
from pydantic_core import from_json

from agentwatchd.core.model.names import MAX_NAME, MAX_TEXT, whole_characters

SessionId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,128}$")]
Short = Annotated[str, AfterValidator(lambda text: text[:MAX_NAME])]
Long = Annotated[str, AfterValidator(lambda text: text[:MAX_TEXT])]
Millis = Annotated[float, Field(ge=0, lt=1e14)]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class SessionInfo(Model):
    id: SessionId
    directory: Long
    parent: SessionId | None = _at("parentID")
    agent: str | None = None
    provider: str | None = _at("model", "providerID")
    model: str | None = _at("model", "id")
    variant: str | None = _at("model", "variant")
    archived: Millis | None = _at("time", "archived")
    undone: str | None = _at("revert", "messageID")


class Error(Model):
    name: str = ""
    status: int | None = _at("data", "statusCode")
    message: str = _at("data", "message", default="")
    retry_after: str = _at("data", "responseHeaders", "retry-after", default="")


class Message(Model):
    id: str
    role: str
    parent: str | None = _at("parentID")
    created: Millis = _at("time", "created", default=0)
    completed: Millis | None = _at("time", "completed")
    finish: str | None = None
    system: str | None = None  # A client's own instructions, which hold for this prompt alone.
    error: Error | None = None


class Part(Model):
    type: str
    message: str = Field(validation_alias="messageID")
    text: str = ""
    synthetic: bool = False
    reason: str | None = None
    call: Short = _at("callID", default="")
    tool: Short = ""
    status: str = _at("state", "status", default="")
    input: Any = _at("state", "input")
    output: Any = _at("state", "output")
    error: Any = _at("state", "error")


class StoredMessage(Model):
    info: Message
    parts: list[Part]


class Todo(Model):
    content: Long
    status: str


class Status(Model):
    type: str
    next: Millis | None = None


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


class TodosUpdated(Event):
    todos: list[Todo] = Field(fail_fast=True)


class Asked(Event):
    id: Short
    permission: str | None = None  # None on a question.
    call: Short | None = _at("tool", "callID")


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
    *("session.idle", "session.diff", "session.compacted", "message.removed", "message.part.removed"),
    *("file.", "lsp.", "mcp.", "vcs.", "pty.", "tui.", "project.", "command.", "models-dev."),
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
