"""One session's payloads in, the supervisor's events out. No I/O and no clock.

OpenCode has no event for a turn or a step. A turn runs from idle to busy to idle. A step is a new assistant
message, or a turn that had none. The events are addressed to nobody; the caller fills that in.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from agentwatchd.core.apply.turns import MAX_OPEN
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.core.present.messages import MARK
from agentwatchd.hosts.base import ends_on_question
from agentwatchd.hosts.journalled import fitting
from agentwatchd.hosts.opencode import wire

Mode = Literal["terminal", "server", "headless"]
Events = Iterator[ev.MemberEvent]

NOBODY: Any = {"team": "-", "member": "-"}
ACTIVITY_EVERY = 1.0
FASTER_THAN_A_PERSON = 0.25  # A prompt this soon after a turn's end is another plugin's.
ABORTED = "MessageAbortedError"
_FATAL_ERRORS = ("ProviderAuthError", "ContextOverflowError")  # An overflow that compaction did not mend.
_SPOKEN_PARTS = ("text", "file", "agent", "subtask")
_TODO_STATUSES: dict[str, Any] = {
    **dict.fromkeys(("in_progress", "in-progress", "in progress"), "in_progress"),
    **dict.fromkeys(("completed", "complete", "done"), "completed"),
    **dict.fromkeys(("cancelled", "canceled", "skipped"), "cancelled"),
}


@dataclass(slots=True)
class _Step:
    message: str
    counted: bool = False
    reached_model: bool = False
    ran_tool: bool = False
    tool_failed: bool = False
    finish: str | None = None
    asked: bool = False

    @property
    def cut_short(self) -> bool:
        """OpenCode goes on after such a step unless someone stops it, and often shows no error then."""
        if self.ran_tool and not self.reached_model and self.finish is None:
            return False  # A person's own `!command`.
        return self.tool_failed or self.finish in (None, "tool-calls", "unknown")


@dataclass(slots=True)
class Translator:
    info: wire.SessionInfo
    digest: Callable[[str, object, object], str]
    mode: Mode = "server"
    old_todos: list[wire.Todo] | None = None  # From before it was followed. They count once it works again.
    busy: bool = False
    calls: dict[str, wire.Part | None] = field(default_factory=dict)  # Open ones; whole if the tool is ours.

    _prompt: wire.Message | None = None
    _next_origin: ev.Origin | None = "host"
    _answering: bool = False
    _step: _Step | None = None
    _error: wire.Error | None = None
    _stopped: bool = False  # By a person: an abort, or a refusal that the agent did not get past.
    _idle_at: float = 0
    _began_at: float = 0  # The turn, or its latest step.
    _heard_at: float = 0

    @property
    def is_typed_in(self) -> bool:
        return self.mode == "terminal" and not self.info.parent

    @property
    def instructions(self) -> str | None:
        return self._prompt.system if self._prompt else None

    def feed(self, event: wire.Event, at: float) -> list[ev.MemberEvent]:
        events = list(self._translate(event, at))
        if events:
            self._heard_at = at
        return events

    def _translate(self, event: wire.Event, at: float) -> Iterable[ev.MemberEvent]:
        match event:
            case wire.Delta():
                return self._activity(at)
            case wire.PartUpdated():
                return self._part(event.part, at)
            case wire.MessageUpdated():
                return self._message(event.info, at)
            case wire.StatusChanged():
                return self._status(event.status, at)
            case wire.SessionUpdated():
                return self._session(event.info, at)
            case wire.SessionDeleted():
                return [ev.SessionEnded(**NOBODY, at=at)]
            case wire.TodosUpdated():
                self.old_todos = None
                return [] if self.info.parent else [todos_replaced(event.todos)]
            case wire.Failed():
                self._fail(event.error)
            case wire.Asked() if self.busy:
                kind: Any = "permission" if event.permission else "question"
                return [ev.InputRequested(**NOBODY, at=at, request=event.id, kind=kind)]
            case wire.Answered() if self.busy:
                self._stopped |= event.reply == "reject" or isinstance(event, wire.Dismissed)
                kind = "permission" if event.reply else "question"
                return [ev.InputResolved(**NOBODY, at=at, request=event.request, kind=kind)]
        return ()

    def _session(self, info: wire.SessionInfo, at: float) -> Events:
        before, self.info = self.info, info
        if info.archived and not before.archived:
            yield ev.SessionEnded(**NOBODY, at=at)
        elif info.undone and not before.undone:  # A prompt would make the undo final.
            yield ev.TurnSettled(**NOBODY, at=at, outcome="interrupted")

    def _status(self, status: wire.Status, at: float) -> Events:
        if status.type == "idle":
            if self.busy:
                yield from self._settle(at)
            return
        if not self.busy:
            yield from self._open(at)
        if status.type == "retry":
            if self._step:
                self._step.reached_model = True
            yield ev.ProviderWaiting(**NOBODY, at=at, retry_at=status.next and status.next / 1000)

    def _open(self, at: float) -> Events:
        origin, self._next_origin = self._next_origin, "host"
        self.busy, self._answering = True, origin != "host"
        self._step, self._error, self._stopped, self._began_at = None, None, False, at
        # In a terminal, what nobody typed is another plugin's, and no answer to an Esc or a question.
        yield ev.TurnStarted(**NOBODY, at=at, origin=origin or ("host" if self.is_typed_in else None))
        if self.old_todos is not None:
            yield todos_replaced(self.old_todos)
            self.old_todos = None

    def _settle(self, at: float) -> Events:
        step, outcome = self._step, self._outcome()
        yield from self._count_step(at) if step else [ev.Step(**NOBODY, at=at, empty=not self._stopped)]
        self.busy, self._idle_at = False, at
        self.calls.clear()
        wait = self._error.retry_after if self._error and outcome == "rate_limited" else ""
        has_listener = self.mode != "headless" and not self.info.parent
        yield ev.TurnSettled(
            **NOBODY,
            at=at,
            outcome=outcome,
            retry_at=at + int(wait) if wait.isdecimal() and len(wait) < 7 else None,
            asked=outcome == "completed" and has_listener and bool(step and step.asked),
        )

    def _outcome(self) -> ev.TurnOutcome:
        if self._stopped:
            return "interrupted"
        if error := self._error:
            lacks_model = "Model not found" in error.message
            if error.name in _FATAL_ERRORS or error.status in (401, 402, 403) or lacks_model:
                return "fatal"
            return "rate_limited" if error.status == 429 else "failed"
        return "interrupted" if (self._step.cut_short if self._step else self._answering) else "completed"

    def _fail(self, error: wire.Error) -> None:
        self._error = error
        self._stopped |= error.name == ABORTED
        if self._step and error.name in ("APIError", "ContextOverflowError"):
            self._step.reached_model = True

    def _message(self, message: wire.Message, at: float) -> Events:
        step, prompt = self._step, self._prompt
        if message.role == "user":
            # Old ones are sent again, during and after their turn.
            if prompt is None or (message.id != prompt.id and message.created >= prompt.created):
                self._prompt, self._next_origin = message, "host"
        elif step and message.id == step.message:
            step.finish, was_stopped = message.finish, self._stopped
            if message.error:
                self._fail(message.error)
            if self._stopped and not was_stopped and not self.busy:  # The abort shows only now.
                yield ev.TurnSettled(**NOBODY, at=at, outcome="interrupted")
        elif self.busy and self._is_new_step(message):
            yield from self._count_step(at)
            self._began_at = message.created / 1000
            self._step, self._error, self._stopped = _Step(message.id), None, False
            if prompt and message.parent == prompt.id:
                self._next_origin = "host"  # It was taken up, so it does not start the next turn.

    def _is_new_step(self, message: wire.Message) -> bool:
        """Old messages are sent again. And a busy server writes a frame so late that a new one looks done."""
        looks_done = message.completed or message.finish or message.error
        return not looks_done or message.created / 1000 >= self._began_at

    def _count_step(self, at: float, empty: bool | None = None) -> Events:
        """A step is reported once it is known whether the model said anything."""
        if (step := self._step) and not step.counted:
            step.counted = True
            empty = not (step.reached_model or self._stopped) if empty is None else empty
            yield ev.Step(**NOBODY, at=at, empty=empty)

    def _part(self, part: wire.Part, at: float) -> Events:
        if self._prompt and part.message == self._prompt.id:
            yield from self._prompt_part(part, self._prompt, at)
        elif self.busy and (step := self._step) and part.message == step.message:
            if part.type == "step-start":
                step.reached_model = True
                return
            # A stream with nothing in it makes OpenCode ask again for ever, however slowly.
            yield from self._count_step(at, part.type == "step-finish" and part.reason == "unknown")
            if part.type == "text":
                step.asked = ends_on_question(part.text)
            elif part.type == "tool":
                yield from self._tool(part, step, at)

    def _prompt_part(self, part: wire.Part, prompt: wire.Message, at: float) -> Events:
        if part.synthetic or part.type not in _SPOKEN_PARTS or self._next_origin != "host":
            return
        if wire.is_ours(prompt.id) or part.text.startswith(MARK):
            self._next_origin = "nudge"
        elif self.is_typed_in and abs(prompt.created / 1000 - self._idle_at) >= FASTER_THAN_A_PERSON:
            self._next_origin = "person"
            if self.busy:  # It is answered within the open turn.
                yield ev.TurnStarted(**NOBODY, at=at, origin="person")
        else:
            self._next_origin = None

    def _tool(self, part: wire.Part, step: _Step, at: float) -> Events:
        step.ran_tool = True
        if part.status == "running":
            if part.call in self.calls:
                yield from self._activity(at)
            elif len(self.calls) < MAX_OPEN:
                self.calls[part.call] = part if part.tool.startswith(f"{SERVER_NAME}_") else None
                yield ev.ToolStarted(**NOBODY, at=at, call=part.call, tool=part.tool)
        elif part.status in ("completed", "error"):
            step.tool_failed |= part.status == "error"
            if part.call in self.calls:
                del self.calls[part.call]
                digest = self.digest(part.tool, part.input, [part.output, part.error])
                yield ev.ToolFinished(**NOBODY, at=at, call=part.call, tool=part.tool, digest=digest)

    def _activity(self, at: float) -> Events:
        if self.busy and abs(at - self._heard_at) >= ACTIVITY_EVERY:
            yield ev.RuntimeActivity(**NOBODY, at=at)


def todos_replaced(todos: list[wire.Todo]) -> ev.TodosReplaced:
    """A status is free text to OpenCode. One that does not say that the item is over leaves it open."""
    items = [ev.Todo(text=t.content, status=_TODO_STATUSES.get(t.status.lower(), "pending")) for t in todos]
    return ev.TodosReplaced(**NOBODY, todos=fitting(items))
