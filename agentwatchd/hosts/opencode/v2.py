"""OpenCode's second engine, behind `/api`: its events and messages in the shapes of the first.

It has no status event. A turn runs from a prompt to the first step that calls no tool, or that fails.
"""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from agentwatchd.core.model.events import MAX_LIST
from agentwatchd.hosts.opencode import wire
from agentwatchd.hosts.opencode.wire import at_path

_INTERRUPTED = ("Provider turn interrupted", "Tool execution interrupted")


class Event(wire.Event):
    message: str = at_path("assistantMessageID", default="")


class Prompted(Event):
    id: str = Field(validation_alias="messageID")
    text: str = at_path("prompt", "text", default="")


class StepStarted(Event):
    agent: str | None = None
    model: str = at_path("model", "id", default="")


class StepEnded(Event):
    finish: str
    cost: wire.Dollars = 0
    tokens: wire.Tokens | None = None


class StepFailed(Event):
    error: str = at_path("error", "message", default="")


class TextEnded(Event):
    text: str


class ToolCalled(Event):
    call: wire.Short = Field(validation_alias="callID")
    tool: wire.Short
    input: Any = None


class ToolEnded(Event):
    call: wire.Short = Field(validation_alias="callID")
    content: Any = None
    exit: Any = at_path("structured", "exit")
    error: str | None = at_path("error", "message")


class Asked(wire.Asked):
    permission: str | None = at_path("action")


EVENTS: dict[str, type[wire.Event]] = {
    "session.next.prompted": Prompted,
    "session.next.step.started": StepStarted,
    "session.next.step.ended": StepEnded,
    "session.next.step.failed": StepFailed,
    "session.next.text.delta": wire.Delta,
    "session.next.reasoning.delta": wire.Delta,
    "session.next.tool.input.delta": wire.Delta,
    "session.next.text.ended": TextEnded,
    "session.next.tool.called": ToolCalled,
    "session.next.tool.success": ToolEnded,
    "session.next.tool.failed": ToolEnded,
    "session.next.compaction.ended": wire.Compacted,
    "permission.v2.asked": Asked,
    "permission.v2.replied": wire.Answered,
    "question.v2.asked": Asked,
    "question.v2.replied": wire.Answered,
    "question.v2.rejected": wire.Dismissed,
}


class Content(wire.Model):
    type: str
    text: str = ""
    name: str = ""


class Message(wire.Model):
    id: str
    type: str
    created: wire.Millis = at_path("time", "created", default=0)
    completed: wire.Millis | None = at_path("time", "completed")
    text: str = ""
    content: tuple[Content, ...] = ()
    agent: str | None = None
    model_id: str = at_path("model", "id", default="")
    finish: str | None = None
    error: str | None = at_path("error", "message")
    cost: wire.Dollars = 0
    tokens: wire.Tokens | None = None

    def stored(self) -> wire.StoredMessage:
        error = None if self.error is None else _error(self.error)
        fields = self.model_dump(include={"id", "created", "completed", "agent", "model_id", "finish"})
        content = self.content or [Content(type="text", text=self.text)]
        parts = [
            wire.Part(type=each.type, message=self.id, text=each.text, tool=each.name) for each in content
        ]
        if self.tokens:
            parts.append(wire.Part(type="step-finish", message=self.id, cost=self.cost, tokens=self.tokens))
        return wire.StoredMessage(info=wire.Message(role=self.type, error=error, **fields), parts=parts)


class Messages(wire.Model):
    data: list[Message]  # Newest first.


class Active(wire.Model):
    data: dict[wire.SessionId, Any]


class Converter:
    """One session's."""

    def __init__(self) -> None:
        self._prompt: str | None = None
        self._calls: dict[str, ToolCalled] = {}

    def convert(self, event: Event, at: float) -> Iterator[wire.Event]:
        def message(**fields: Any) -> wire.Event:
            return wire.MessageUpdated(session=event.session, info=wire.Message(created=at * 1000, **fields))

        def part(kind: str, of: str = event.message, **fields: Any) -> wire.Event:
            return wire.PartUpdated(session=event.session, part=wire.Part(type=kind, message=of, **fields))

        def status(kind: str) -> wire.Event:
            return wire.StatusChanged(session=event.session, status=wire.Status(type=kind))

        match event:
            case Prompted():
                self._prompt = event.id
                yield from (message(id=event.id, role="user"), part("text", event.id, text=event.text))
                yield status("busy")
            case StepStarted(agent=agent, model=model):
                self._calls.clear()
                yield status("busy")
                yield message(
                    id=event.message, role="assistant", parent=self._prompt, agent=agent, model_id=model
                )
                yield part("step-start")
            case TextEnded():
                yield part("text", text=event.text)
            case ToolCalled() if len(self._calls) < MAX_LIST:
                self._calls[event.call] = event
                yield part("tool", call=event.call, tool=event.tool, input=event.input, status="running")
            case ToolEnded() if called := self._calls.pop(event.call, None):
                state = "completed" if event.error is None else "error"
                result = {"output": event.content, "error": event.error, "exit": event.exit}
                yield part(
                    "tool", call=event.call, tool=called.tool, input=called.input, status=state, **result
                )
                if event.error in _INTERRUPTED:
                    yield from (wire.Failed(session=event.session, error=_error(event.error)), status("idle"))
            case StepEnded():
                yield part("step-finish", reason=event.finish, cost=event.cost, tokens=event.tokens)
                yield message(id=event.message, role="assistant", finish=event.finish)
                yield from () if event.finish == "tool-calls" else [status("idle")]
            case StepFailed():
                yield from (wire.Failed(session=event.session, error=_error(event.error)), status("idle"))


def _error(text: str) -> wire.Error:
    return wire.Error(name=wire.ABORTED if text in _INTERRUPTED else "APIError", message=text)
