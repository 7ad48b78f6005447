"""What the app-server and the hooks have in common: plans, and which tool calls count as steps."""

from typing import Literal, Protocol

from pydantic import BaseModel, Field

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import MAX_NAME, MAX_TEXT
from agentwatchd.hosts.directory import Who
from agentwatchd.hosts.journalled import fitting

MAX_OPEN_CALLS = 1000
SCRIPT_CALL = "exec-"  # Begins the id of a call made by a script of the JavaScript tool ("code mode").
FREE_SCRIPT_CALLS = 200


class Digest(Protocol):
    def __call__(self, tool: str, tool_input: object, result: object) -> str: ...


class PlanStep(BaseModel):
    step: str
    status: Literal["pending", "inProgress", "in_progress", "completed"]


class Plan(BaseModel):
    plan: list[PlanStep] = Field(fail_fast=True)

    def event(self, who: Who) -> ev.TodosReplaced:
        todos = [
            ev.Todo(
                text=each.step[:MAX_TEXT],
                status="in_progress" if each.status == "inProgress" else each.status,
            )
            for each in self.plan
        ]
        return ev.TodosReplaced(**who, todos=fitting(todos))


class Calls:
    """One thread's tool calls.

    A script can loop for ever within one model step, and can as well run fifty useful commands in three
    seconds. So a call of its own is a step only if it waited for the one before, and either repeats the
    input of a finished one or comes after `FREE_SCRIPT_CALLS` others.
    """

    def __init__(self, digest: Digest) -> None:
        self.open: dict[str, tuple[str, str]] = {}  # By call: its tool, and the digest of its input.
        self._digest = digest
        self._scripted: set[str] = set()
        self._script_running: set[str] = set()

    def next_step(self) -> None:
        self._scripted.clear()
        self._script_running.clear()

    def start(self, who: Who, call: str, tool: str, tool_input: object, at: float | None) -> list[ev.Event]:
        call, tool, asked = call[:MAX_NAME], tool[:MAX_NAME], self._digest(tool, tool_input, None)
        if call in self.open or len(self.open) >= MAX_OPEN_CALLS:
            return []
        self.open[call] = tool, asked
        started = ev.ToolStarted(**who, at=at, call=call, tool=tool)
        if not call.startswith(SCRIPT_CALL):
            return [started]
        looping = asked in self._scripted or len(self._scripted) >= FREE_SCRIPT_CALLS
        waited = not self._script_running
        self._script_running.add(call)
        return [ev.Step(**who, at=at), started] if looping and waited else [started]

    def finish(self, who: Who, call: str, result: object, at: float | None) -> list[ev.Event]:
        call = call[:MAX_NAME]
        if call not in self.open:
            return []
        tool, asked = self.open.pop(call)
        self._script_running.discard(call)
        if call.startswith(SCRIPT_CALL) and len(self._scripted) < FREE_SCRIPT_CALLS:
            self._scripted.add(asked)
        digest = None if _is_wait(tool) else self._digest(tool, asked, result)
        return [ev.ToolFinished(**who, at=at, call=call, tool=tool, digest=digest)]


def _is_wait(tool: str) -> bool:
    """Waiting again and again, for a subagent or a command, is no loop."""
    return tool.endswith(("wait", "wait_agent", "wait_threads", "sleep", "write_stdin"))
