"""One thread's app-server notifications as events. No I/O, and no clock but the host's."""

from collections.abc import Callable

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Session
from agentwatchd.core.present.messages import MARK
from agentwatchd.hosts.base import Json, ends_on_question
from agentwatchd.hosts.codex.failures import USAGE_LIMIT, outcome_of_info
from agentwatchd.hosts.codex.wire import Item, Notification, Status, Turn, UserMessage
from agentwatchd.hosts.codex.work import Calls, Digest, Plan
from agentwatchd.hosts.directory import Who

ACTIVITY_EVERY = 10.0
_WAITS = ("waitingOnApproval", "waitingOnUserInput")
# The items that are tool calls, each with the fields that hold its input.
_TOOL_INPUTS = {
    "commandExecution": ("command", "cwd"),
    "fileChange": ("changes",),
    "mcpToolCall": ("server", "arguments"),
    "dynamicToolCall": ("namespace", "arguments"),
    "collabAgentToolCall": ("prompt", "receiverThreadIds"),
    "webSearch": ("query", "action"),
    "imageView": ("path",),
    "imageGeneration": (),
    "sleep": (),
}
_VOLATILE = {"id", "processId", "durationMs", "startedAtMs", "completedAtMs"}
_MODEL_OUTPUT = {"agentMessage", "reasoning", "plan", *_TOOL_INPUTS}


class Translator:
    """Call `feed`, `status`, `recall` and the rest as news comes, and `take` for the events so far.

    A turn's origin shows only in its first item, so its `turn_started` is held back until then.
    """

    def __init__(self, who: Who, digest: Digest, is_child: bool, resets_at: Callable[[], float | None]):
        self.running = False
        self.announced = False
        self.turn_id: str | None = None  # Of the running turn, where known.
        self.who, self._digest, self._is_child, self._resets_at = who, digest, is_child, resets_at
        self._events: list[ev.Event] = []
        self._calls = Calls(digest)
        self._at: float | None = None
        self._known_until = -1.0  # The journal has the turns that began up to here.
        self._settled_id: str | None = None
        self._prompt_id: str | None = None
        self._waits: set[str] = set()
        self._tokens = 0
        self._step_counted = self._asked = self._closing_question = False
        self._active_at = 0.0

    def resume_from(self, session: Session) -> None:
        """Go on from what the journal knew when the feed was last up."""
        self.running = self.announced = session.turn_open
        self._waits = set(session.inputs)
        self._known_until = session.previous_event_at or -1.0

    def take(self) -> list[ev.Event]:
        events, self._events = self._events, []
        return events

    def feed(self, note: Notification) -> bool:
        """False for a notification of an unknown kind. A malformed one raises `ValidationError`."""
        params = note.params
        self._at = None if note.emitted_at_ms is None else note.emitted_at_ms / 1000
        match note.method:
            case "thread/status/changed":
                self.status(Status.model_validate(params.get("status")))
            case "turn/started":
                self._enter(Turn.model_validate(params.get("turn")).id)
            case "turn/completed":
                turn = Turn.model_validate(params.get("turn"))
                if self._enter(turn.id):
                    self._settle(turn)
            case "item/started" | "item/completed":
                self._item(Item.model_validate(params.get("item")), params, note.method == "item/completed")
            case "turn/plan/updated":
                self._plan(Plan.model_validate(params), params)
            case "thread/tokenUsage/updated":
                self._usage(params)
            case "error":
                if params.get("willRetry") and self._within(params):
                    self._events.append(ev.ProviderWaiting(**self.who, at=self._at))
            case method if method.startswith("item/"):
                self._output(params)
            case _:
                return False
        return True

    def status(self, status: Status) -> None:
        """The end of a turn is left to `turn/completed`, which follows and says how it ended."""
        if status.type == "active" and not self.running:
            self._open(None)
        waits = set(_WAITS).intersection(status.active_flags)
        for wait in sorted(self._waits - waits):
            self._events.append(ev.InputResolved(**self.who, at=self._at, request=wait))
        for wait in sorted(waits - self._waits):
            self.announce()
            requested = ev.InputRequested(
                **self.who,
                at=self._at,
                request=wait,
                kind="permission" if wait == "waitingOnApproval" else "question",
            )
            self._events.append(requested)
        self._waits = waits

    def recall(self, turn: Turn) -> None:
        """Make up for what was missed, given the thread's latest turn. Its steps are not replayed."""
        self._at = None
        in_journal = (turn.started_at or 0) <= self._known_until
        if in_journal and not self.running and turn.status != "inProgress":
            self._settled_id = turn.id
        if self.running and self.announced and self.turn_id is None and not in_journal:
            self.announced = self._known_until < 0  # The journal's open turn is an earlier one.
        if not self._enter(turn.id):
            return
        self._known_until = -1.0
        prompts = [item for item in turn.items if item.type == "userMessage"]
        if prompts and self._prompt_id is None:
            if in_journal:
                self._prompt_id = prompts[-1].id
            else:
                self._prompt(prompts[-1])
        if turn.status != "inProgress":
            self._settle(turn)

    def announce(self, origin: ev.Origin = "host") -> None:
        """A turn with no prompt is Codex's own doing: a goal, or news from a subagent."""
        if self.running and not self.announced:
            self.announced = True
            self._events.append(ev.TurnStarted(**self.who, at=self._at, origin=origin))

    def abandon(self) -> None:
        """The thread is idle, and nothing tells how its turn ended."""
        if self.running:
            self._settle(Turn(id=self.turn_id or "", status="completed"))

    def _open(self, turn_id: str | None) -> None:
        self.running, self.announced, self.turn_id = True, False, turn_id
        self._step_counted = self._asked = self._closing_question = False
        self._prompt_id, self._calls = None, Calls(self._digest)

    def _enter(self, turn_id: str) -> bool:
        """False for the turn that has ended, of which late news is dropped."""
        if turn_id == self._settled_id:
            return False
        if not self.running or self.turn_id not in (None, turn_id):
            self._open(turn_id)
        self.turn_id = turn_id
        return True

    def _within(self, params: Json) -> bool:
        """Whether this is news of the running turn. A command can outlive its turn by many others."""
        turn_id = str(params.get("turnId"))
        if self.running and self.turn_id in (None, turn_id) and self._enter(turn_id):
            self.announce()
            return True
        return False

    def _settle(self, turn: Turn) -> None:
        self.announce()
        for item in turn.items:
            self._note_question(item)
        info = turn.error.codex_error_info if turn.error else None
        outcome: ev.TurnOutcome = "completed"
        if turn.status in ("interrupted", "failed"):
            outcome = "interrupted" if turn.status == "interrupted" else outcome_of_info(info)
        completed = outcome == "completed"
        commands = sum(tool == "commandExecution" for tool, _ in self._calls.open.values())
        settled = ev.TurnSettled(
            **self.who,
            at=self._at,
            outcome=outcome,
            retry_at=self._resets_at() if info == USAGE_LIMIT else None,
            background=commands if completed else 0,
            asked=(self._asked or self._closing_question) and completed and not self._is_child,
        )
        self._events.append(settled)
        self.running, self.turn_id, self._settled_id, self._known_until = False, None, turn.id, -1.0
        self._waits.clear()

    def _note_question(self, item: Item) -> None:
        fields = item.model_extra or {}
        if item.type == "plan":  # Plan mode's proposal, which waits for the user's consent.
            self._asked = True
        elif item.type == "agentMessage":
            self._asked |= bool(fields.get("questions"))
            self._closing_question = ends_on_question(str(fields.get("text") or ""))

    def _prompt(self, item: Item) -> None:
        """Also one that steers a running turn: it shows as well that a person is there."""
        if item.id == self._prompt_id:
            return
        message = UserMessage.model_validate(item.model_extra)
        self._prompt_id = item.id
        self.announced = self._asked = self._closing_question = False
        ours = any(part.text.startswith(MARK) for part in message.content)
        self.announce("host" if self._is_child else "nudge" if ours else "person")

    def _item(self, item: Item, params: Json, completed: bool) -> None:
        if item.type == "userMessage":
            if self._enter(str(params.get("turnId"))):
                self._prompt(item)
            return
        if not self._within(params):
            return
        fields = item.model_extra or {}
        if item.type in _MODEL_OUTPUT and fields.get("source") != "userShell":
            self._count_step()
        if item.type in _TOOL_INPUTS:
            tool = str(fields.get("tool") or item.type)
            tool_input = [fields.get(name) for name in _TOOL_INPUTS[item.type]]
            self._events += self._calls.start(self.who, item.id, tool, tool_input, self._at)
            if completed:
                result = {name: value for name, value in fields.items() if name not in _VOLATILE}
                self._events += self._calls.finish(self.who, item.id, result, self._at)
        elif completed:
            self._note_question(item)
            self._output(params)

    def _plan(self, plan: Plan, params: Json) -> None:
        self._events.append(plan.event(self.who))
        if self._within(params):  # The tool makes no item, and can loop like any other.
            self._count_step()
            digest = self._digest("update_plan", params["plan"], None)
            self._events.append(ev.ToolFinished(**self.who, at=self._at, tool="update_plan", digest=digest))

    def _count_step(self) -> None:
        """At the first sign of a model's reply, so that the step comes before its calls."""
        if not self._step_counted:
            self._step_counted, self._active_at = True, self._at or 0
            self._events.append(ev.Step(**self.who, at=self._at))

    def _usage(self, params: Json) -> None:
        """Ends a step. It is repeated with the same total on errors, steering and interrupts."""
        match params:
            case {"tokenUsage": {"total": {"totalTokens": int(tokens)}}}:
                pass
            case _:
                tokens = self._tokens
        if tokens > self._tokens and self._within(params):
            self._count_step()
        self._tokens, self._step_counted = tokens, False
        self._calls.next_step()

    def _output(self, params: Json) -> None:
        if abs((self._at or 0) - self._active_at) >= ACTIVITY_EVERY and self._within(params):
            self._active_at = self._at or 0
            self._events.append(ev.RuntimeActivity(**self.who, at=self._at))
