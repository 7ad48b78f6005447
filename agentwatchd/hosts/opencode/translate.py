"""One session's payloads in, observations out. No I/O and no clock.

OpenCode has no event for a turn or a step. A turn runs from idle to busy to idle. A step is a new assistant
message, or a turn that had none.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from agentwatchd.core.model.events import MAX_LIST, Origin
from agentwatchd.core.model.names import MAX_NAME
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.hosts.opencode import v2, wire
from agentwatchd.hosts.opencode.errors import error_being_retried, final_error
from agentwatchd.sessions import observations as seen

Mode = Literal["terminal", "server", "headless"]
Events = Iterator[seen.Observation]

ACTIVITY_EVERY = 1.0
FASTER_THAN_A_PERSON = 0.25  # A prompt this soon after a turn's end is another plugin's.
PLANNER, SUMMARISER = "plan", "compaction"  # Two of OpenCode's own agents.
_SPOKEN_PARTS = ("text", "file", "agent", "subtask")


@dataclass(slots=True)
class _Step:
    message: wire.Message
    counted: bool = False
    reached_model: bool = False
    ran_tool: bool = False
    tool_failed: bool = False
    finish: str | None = None
    words: str | None = ""

    @property
    def cut_short(self) -> bool:
        """OpenCode goes on after such a step unless someone stops it, and often shows no error then."""
        if self.ran_tool and not self.reached_model and self.finish is None:
            return False  # A person's own `!command`.
        return self.tool_failed or self.finish in (None, "tool-calls", "unknown")


@dataclass(slots=True)
class Translator:
    info: wire.SessionInfo
    mode: Mode = "server"
    old_todos: list[wire.Todo] | None = None  # From before it was followed. They count once it works again.
    busy: bool = False
    second_engine: v2.Converter | None = None  # Once that is known to run it.
    calls: dict[str, wire.Part | None] = field(default_factory=dict)  # Open ones; whole if the tool is ours.
    billed: frozenset[str] = frozenset()  # Messages that were read from the store. Their events may yet come.

    _prompt: wire.Message | None = None
    _next_origin: Origin | None = "host"
    _prompt_text: str = ""
    _earlier_text: str | None = None  # Of the prompt before.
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

    @property
    def agent(self) -> str | None:
        return self._prompt.agent if self._prompt else None

    @property
    def _takes_warning(self) -> bool:
        """A warning is a message, which would take the place of one that asks for structured output."""
        return not self.second_engine and (self._prompt is None or self._prompt.output_format == "text")

    def feed(self, event: wire.Event, at: float) -> list[seen.Observation]:
        events = list(self._translate(event, at))
        if events:
            self._heard_at = at
        return events

    def _translate(self, event: wire.Event, at: float) -> Iterable[seen.Observation]:
        match event:
            case v2.Event():
                self.second_engine = self.second_engine or v2.Converter()
                return [
                    found
                    for each in self.second_engine.convert(event, at)
                    for found in self._translate(each, at)
                ]
            case wire.Compacted():
                return [seen.Compacted(at=at)]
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
                return [seen.Ended(at=at)]
            case wire.TodosUpdated():
                self.old_todos = None
                return [todos_of(event.todos)]
            case wire.Failed():
                self._fail(event.error)
            case wire.Asked() if self.busy:
                kind: seen.InputKind = "permission" if event.permission else "question"
                return [seen.DialogOpened(kind, event.id, at=at)]
            case wire.Answered() if self.busy:
                self._stopped |= event.reply == "reject" or isinstance(event, wire.Dismissed)
                kind = "permission" if event.reply else "question"
                return [seen.DialogClosed(kind, event.request, at=at)]
        return ()

    def _session(self, info: wire.SessionInfo, at: float) -> Events:
        before, self.info = self.info, info
        if info.archived and not before.archived:
            yield seen.Ended(at=at)
        elif info.undone and not before.undone:  # A prompt would make the undo final.
            yield seen.Interrupted(at=at)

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
            yield seen.Retrying(status.next and status.next / 1000, error_being_retried(status, at), at=at)

    def _open(self, at: float) -> Events:
        origin, self._next_origin = self._next_origin, "host"
        self.busy, self._answering = True, origin != "host"
        self._step, self._error, self._stopped, self._began_at = None, None, False, at
        # In a terminal, what nobody typed is another plugin's, and no answer to an Esc or a question.
        sender = origin or ("host" if self.is_typed_in else None)
        if self.old_todos is not None and sender not in ("host", "nudge"):
            yield todos_of(self.old_todos)  # Before the prompt, or they would count as changed by it.
            self.old_todos = None
        yield seen.Prompt(self._prompt_text, sender, at=at) if self._answering else seen.TurnOpened(at=at)

    def _settle(self, at: float) -> Events:
        step, end = self._step, self._end(at)
        yield from self._count_step(at) if step else [seen.Step(at=at, empty=not self._stopped)]
        self.busy, self._idle_at = False, at
        self.calls.clear()
        yield end

    def _end(self, at: float) -> seen.Observation:
        if (error := self._error) and not self._stopped:
            return seen.Failed(final_error(error, at), at=at)
        if self._stopped or (self._step.cut_short if self._step else self._answering):
            return seen.Interrupted(at=at)
        return seen.Stopped(
            self._step.words if self._step else "", takes_nudge=self.mode == "headless", at=at
        )

    def _fail(self, error: wire.Error) -> None:
        self._error = error
        self._stopped |= error.name == wire.ABORTED
        if self._step and error.name in ("APIError", "ContextOverflowError"):
            self._step.reached_model = True

    def _message(self, message: wire.Message, at: float) -> Events:
        step, prompt = self._step, self._prompt
        if message.role == "user":
            # Old ones are sent again, during and after their turn.
            if prompt is None or (message.id != prompt.id and message.created >= prompt.created):
                self._prompt, self._next_origin = message, "host"
                self._earlier_text, self._prompt_text = self._prompt_text, ""
        elif step and message.id == step.message.id:
            step.finish, was_stopped = message.finish, self._stopped
            if message.error:
                self._fail(message.error)
            if self._stopped and not was_stopped and not self.busy:  # The abort shows only now.
                yield seen.Interrupted(at=at)
        elif self.busy and self._is_new_step(message):
            yield from self._count_step(at, goes_on=True)
            self._began_at = message.created / 1000
            self._step, self._error, self._stopped = _Step(message), None, False
            if message.agent == SUMMARISER:  # Its text is no word to the person.
                self._step.words = step.words if step else None
            elif message.agent and not (step and step.message.agent == message.agent):
                yield seen.Mode(planning=message.agent == PLANNER, at=at)
            if prompt and message.parent == prompt.id:
                self._next_origin = "host"  # It was taken up, so it does not start the next turn.

    def _is_new_step(self, message: wire.Message) -> bool:
        """Old messages are sent again. And a busy server writes a frame so late that a new one looks done."""
        looks_done = message.completed or message.finish or message.error
        return not looks_done or message.created / 1000 >= self._began_at

    def _count_step(self, at: float, *, empty: bool = False, goes_on: bool = False) -> Events:
        """A step is reported at its first call, or else once it is known to have made none."""
        if (step := self._step) and not step.counted:
            step.counted = True
            empty = empty or not (step.reached_model or step.ran_tool or self._stopped)
            yield seen.Step(empty, toolless=goes_on and not empty, at=at)

    def _part(self, part: wire.Part, at: float) -> Events:
        if self._prompt and part.message == self._prompt.id:
            yield from self._prompt_part(part, self._prompt, at)
        elif (step := self._step) and part.message == step.message.id:
            yield from self._step_part(part, step, at) if self.busy else ()
            yield from () if part.message in self.billed else usage_of(step.message, part, at)

    def _step_part(self, part: wire.Part, step: _Step, at: float) -> Events:
        if part.type == "tool":
            step.ran_tool = True
            yield from self._count_step(at)
            yield from self._tool(part, step, at)
        elif part.type == "step-finish" and part.reason == "unknown" and not step.words:
            # A stream with nothing in it makes OpenCode ask again for ever, however slowly.
            yield from self._count_step(at, empty=True)
        else:
            step.reached_model = True
            if part.type == "text" and part.text.strip() and step.message.agent != SUMMARISER:
                step.words = part.text

    def _prompt_part(self, part: wire.Part, prompt: wire.Message, at: float) -> Events:
        if part.synthetic or part.type not in _SPOKEN_PARTS:
            return
        is_first, had_text = self._next_origin == "host", bool(self._prompt_text)
        self._prompt_text = self._prompt_text or part.text  # An attachment can come before it.
        is_quick = abs(prompt.created / 1000 - self._idle_at) < FASTER_THAN_A_PERSON
        if wire.is_ours(prompt.id):
            self._next_origin = "nudge"
        elif is_quick and part.text and part.text == self._earlier_text:
            return  # Whoever sends it, it is a loop's and no new request.
        elif is_first:
            self._next_origin = "person" if self.is_typed_in and not is_quick else None
        is_request = self._next_origin == ("person" if self.is_typed_in else None)
        if self.busy and is_request and part.text and not had_text:  # It is answered within the open turn.
            yield seen.Prompt(part.text, self._next_origin, at=at)

    def _tool(self, part: wire.Part, step: _Step, at: float) -> Events:
        if part.status == "running":
            if part.call in self.calls:
                yield from self._activity(at)
            elif len(self.calls) < MAX_LIST:
                self.calls[part.call] = part if part.tool.startswith(f"{SERVER_NAME}_") else None
                yield seen.CallStarted(part.call, part.tool, at=at)
        elif part.status in ("completed", "error"):
            step.tool_failed |= part.status == "error"
            if part.call in self.calls:
                del self.calls[part.call]
                result, failed = [part.output, part.error], part.status == "error" or bool(part.exit)
                yield seen.CallFinished(
                    part.call,
                    part.tool,
                    part.input,
                    result,
                    failed=failed,
                    takes_warning=self._takes_warning,
                    at=at,
                )

    def _activity(self, at: float) -> Events:
        if self.busy and abs(at - self._heard_at) >= ACTIVITY_EVERY:
            yield seen.Output(at=at)


def usage_of(message: wire.Message, part: wire.Part, at: float | None = None) -> Iterator[seen.Usage]:
    """OpenCode's cost is 0 where it knows no price, so then it is estimated."""
    if part.type == "step-finish" and (used := part.tokens) and used != wire.Tokens():
        counts = used.input, used.output + used.reasoning, used.cache_read, used.cache_write
        yield seen.Usage(
            message.model_id, *counts, cost=part.cost or None, cursor=message.id[:MAX_NAME], at=at
        )


def todos_of(todos: list[wire.Todo]) -> seen.Todos:
    return seen.Todos([(todo.content, todo.status) for todo in todos])
