"""One thread's app-server notifications as observations. No I/O, and no clock but the host's."""

import shlex
from collections.abc import Callable
from contextlib import suppress

from agentwatchd.core.model.events import Goal
from agentwatchd.hosts.codex.spend import Meter
from agentwatchd.hosts.codex.wire import (
    GoalNews,
    Item,
    Notification,
    Settings,
    Status,
    TokenUsage,
    Turn,
    TurnError,
    UserMessage,
)
from agentwatchd.hosts.codex.work import Calls, Plan
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.view import SessionView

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
_NO_RESULT = {"id", "commandActions", "processId", "durationMs", "startedAtMs", "completedAtMs"}
_MODEL_OUTPUT = {"agentMessage", "reasoning", "plan", *_TOOL_INPUTS}


class Translator:
    """Call `feed`, `status`, `recall` and the rest as news comes, and `take` for what has been seen.

    A turn's origin shows only in its first item, so its `turn_started` is held back until then.
    """

    def __init__(self, resets_at: Callable[[], float | None], meter: Meter):
        self.running = False
        self.announced = False
        self.turn_id: str | None = None  # Of the running turn, where known.
        self._resets_at, self._meter = resets_at, meter
        self._seen: list[seen.Observation] = []
        self._calls = Calls()
        self._at: float | None = None
        self._known_until = -1.0  # The journal has the turns that began up to here.
        self._settled_id: str | None = None
        self._prompt_id: str | None = None
        self._waits: set[str] = set()
        self._planning: bool | None = None
        self._goal: Goal = "none"
        self._goal_is_untold = False
        self._step_counted = self._compacting = self._asked = self._failed = False
        self._words = ""
        self._active_at = 0.0

    def resume_from(self, session: SessionView) -> None:
        """Go on from what the journal knew when the feed was last up."""
        self.running = self.announced = session.turn_open
        self._waits = set(session.dialogs)
        self._known_until = max(session.heard_at, -1.0)

    def take(self) -> list[seen.Observation]:
        taken, self._seen = self._seen, []
        return taken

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
            case "thread/settings/updated":
                self.settings(Settings.model_validate(params.get("threadSettings")))
            case "thread/goal/updated" | "thread/goal/cleared":
                self._change_goal(GoalNews.model_validate(params).state)
            case "error":
                if params.get("willRetry") and self._within(params):
                    self._seen.append(seen.Retrying(at=self._at))
            case method if method.startswith("item/"):
                self._output(params)
            case _:
                return False
        return True

    def status(self, status: Status) -> None:
        """The end of a turn is left to `turn/completed`, which follows and says how it ended."""
        self._failed |= status.type == "systemError"
        if status.type == "active" and not self.running:
            self._open(None)
        waits = set(_WAITS).intersection(status.active_flags)
        for wait in sorted(self._waits - waits):
            self._seen.append(seen.DialogClosed(request=wait, at=self._at))
        for wait in sorted(waits - self._waits):
            self.announce()
            kind: seen.InputKind = "permission" if wait == "waitingOnApproval" else "question"
            self._seen.append(seen.DialogOpened(kind, wait, at=self._at))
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

    def pass_over(self, turn: Turn) -> None:
        """It ended before the thread was reopened, so it is not judged."""
        self._settled_id = turn.id

    def recall_goal(self, news: GoalNews, latest: Turn | None, known: SessionView | None) -> None:
        """One that stopped before the latest turn began, or that the journal had, may have been overruled."""
        since = max(
            (latest and latest.started_at) or 0, known.heard_at - 1 if known else 0
        )  # In whole seconds.
        self._goal = news.state
        if self._goal in ("none", "active"):
            self._goal_is_untold = known is not None
        else:
            self._goal_is_untold = news.goal is not None and news.goal.updated_at >= since
        if latest is None or latest.id == self._settled_id:  # Or else that turn's prompt would overrule it.
            self._tell_goal()

    def settings(self, settings: Settings) -> None:
        self._meter.model = settings.model or self._meter.model
        if settings.collaboration_mode:
            self._planning = settings.collaboration_mode.mode == "plan"
            if self._planning or self.running:  # Leaving plan mode is no consent to the plan: a prompt is.
                self._seen.append(seen.Mode(planning=self._planning))

    def announce(self) -> None:
        """A turn with no prompt is Codex's own doing: a goal, or news from a subagent."""
        if self.running and not self.announced:
            self.announced = True
            self._seen.append(seen.TurnOpened(at=self._at))

    def abandon(self) -> None:
        """The thread is idle, and nothing tells how its turn ended."""
        if self.running:
            self._settle(Turn(id=self.turn_id or "", status="completed"))

    def _open(self, turn_id: str | None) -> None:
        self.running, self.announced, self.turn_id = True, False, turn_id
        self._seen.append(seen.Mode(planning=self._planning, at=self._at))
        self._step_counted = self._compacting = self._asked = self._failed = False
        self._prompt_id, self._calls, self._words = None, Calls(), ""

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
            self._note_words(item)
        self._failed, self.running = turn.status == "failed", False
        self._tell_goal()
        if turn.status == "interrupted":
            self._seen.append(seen.Interrupted(at=self._at))
        elif turn.status == "failed":
            self._seen.append(seen.Failed(self._error(turn.error or TurnError()), at=self._at))
        else:
            commands = sum(tool == "commandExecution" for tool, _ in self._calls.open.values())
            self._seen.append(seen.Stopped(self._words, self._asked, commands, at=self._at))
        self.turn_id, self._settled_id, self._known_until = None, turn.id, -1.0
        self._waits.clear()

    def _change_goal(self, goal: Goal) -> None:
        self._goal_is_untold |= goal != self._goal
        self._goal = goal
        self._tell_goal()

    def _tell_goal(self) -> None:
        """Codex itself blocks the goal of a turn that fails. That is nobody's word, so it holds nothing."""
        if self._goal_is_untold and not (self._goal == "blocked" and self.running):
            self._goal_is_untold = False
            if not (self._goal == "blocked" and self._failed):
                self._seen.append(seen.Mode(goal=self._goal, at=self._at))

    def _error(self, error: TurnError) -> ProviderError:
        """`codexErrorInfo` is a name, or an object with that name as its one key."""
        info, status = error.codex_error_info, None
        if isinstance(info, dict):
            info, detail = next(iter(info.items()), ("", None))
            status = detail.get("httpStatusCode") if isinstance(detail, dict) else None
        retry_at = self._resets_at() if info == "usageLimitExceeded" else None
        return ProviderError(error.message, str(info), status if isinstance(status, int) else None, retry_at)

    def _note_words(self, item: Item) -> None:
        fields = item.model_extra or {}
        if item.type == "plan":  # Plan mode's proposal, which waits for the user's consent.
            self._asked = True
        elif item.type == "agentMessage":
            self._asked |= bool(fields.get("questions"))
            self._words = str(fields.get("text") or "")

    def _prompt(self, item: Item) -> None:
        """Also one that steers a running turn: it shows as well that a person is there."""
        if item.id == self._prompt_id:
            return
        message = UserMessage.model_validate(item.model_extra)
        self._prompt_id = item.id
        self.announced, self._asked, self._words = True, False, ""
        self._seen.append(seen.Prompt("\n".join(part.text for part in message.content), at=self._at))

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
            tool_input = {name: fields.get(name) for name in _TOOL_INPUTS[item.type]}
            if "command" in tool_input:
                tool_input["command"] = _without_shell(str(tool_input["command"]))
            self._seen += self._calls.start(item.id, tool, tool_input, self._at)
            if completed:
                result = {
                    name: fields[name] for name in sorted(fields.keys() - _NO_RESULT - tool_input.keys())
                }
                failed = fields.get("status") in ("failed", "declined")
                self._seen += self._calls.finish(item.id, result, self._at, failed=failed)
        elif item.type == "contextCompaction":
            self._step_counted = self._compacting = not completed
            self._seen.append(
                seen.Compacted(at=self._at) if completed else seen.Step(toolless=True, at=self._at)
            )
        elif completed:
            self._note_words(item)
            self._output(params)

    def _plan(self, plan: Plan, params: Json) -> None:
        self._seen.append(plan.todos())
        if self._within(params):  # The tool makes no item, and can loop like any other.
            self._count_step()
            self._seen.append(
                seen.CallFinished("", "update_plan", params["plan"], takes_warning=True, at=self._at)
            )

    def _count_step(self) -> None:
        """At the first sign of a model's reply, so that the step comes before its calls."""
        if not self._step_counted:
            self._step_counted, self._active_at = True, self._at or 0
            self._seen.append(seen.Step(at=self._at))

    def _usage(self, params: Json) -> None:
        """Ends a step. It is repeated with the same total on errors, steering and interrupts."""
        if used := self._meter.count(TokenUsage.model_validate(params.get("tokenUsage")), self._at):
            if self._within(params):
                self._count_step()
            self._seen.append(used)
        self._step_counted = self._compacting
        self._calls.next_step()

    def _output(self, params: Json) -> None:
        if abs((self._at or 0) - self._active_at) >= ACTIVITY_EVERY and self._within(params):
            self._active_at = self._at or 0
            self._seen.append(seen.Output(at=self._at))


def _without_shell(command: str) -> str:
    """The command as the model wrote it, and as hooks give it: Codex shows it inside `bash -lc`."""
    if len(command) < 4000:  # shlex is slow.
        with suppress(ValueError):
            match shlex.split(command):
                case [_, "-c" | "-lc", script]:
                    return script
    return command
