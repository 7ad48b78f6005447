"""What the app-server and the hooks have in common: plans, and which tool calls count as steps."""

from pydantic import BaseModel, Field

from agentwatchd.sessions import observations as seen

MAX_OPEN_CALLS = 1000
SCRIPT_CALL = "exec-"  # Begins the id of a call made by a script of the JavaScript tool ("code mode").
FREE_SCRIPT_CALLS = 200


class PlanStep(BaseModel):
    step: str
    status: str


class Plan(BaseModel):
    plan: list[PlanStep] = Field(fail_fast=True)

    def todos(self) -> seen.Todos:
        return seen.Todos([(each.step, each.status) for each in self.plan])


class Calls:
    """One thread's tool calls.

    A script can loop for ever within one model step, and can as well run fifty useful commands in three
    seconds. So a call of its own is a step only if it waited for the one before, and either repeats the
    input of a finished one or comes after `FREE_SCRIPT_CALLS` others.
    """

    def __init__(self) -> None:
        self.open: dict[str, tuple[str, object]] = {}  # By call: its tool and its input.
        self._scripted: set[int] = set()
        self._script_running: set[str] = set()

    def next_step(self) -> None:
        self._scripted.clear()
        self._script_running.clear()

    def start(
        self, call: str, tool: str, tool_input: object, at: float | None = None
    ) -> list[seen.Observation]:
        if call in self.open or len(self.open) >= MAX_OPEN_CALLS:
            return []
        self.open[call] = tool, tool_input
        started = seen.CallStarted(call, tool, at=at)
        if not call.startswith(SCRIPT_CALL):
            return [started]
        looping = hash(repr(self.open[call])) in self._scripted or len(self._scripted) >= FREE_SCRIPT_CALLS
        waited = not self._script_running
        self._script_running.add(call)
        return [seen.Step(at=at), started] if looping and waited else [started]

    def finish(
        self, call: str, result: object, at: float | None = None, *, failed: bool = False
    ) -> list[seen.Observation]:
        if call not in self.open:
            return []
        tool, tool_input = asked = self.open.pop(call)
        self._script_running.discard(call)
        # A warning would send a script that loops to the background, where nothing ends it.
        takes_warning = not self._scripted
        if call.startswith(SCRIPT_CALL) and len(self._scripted) < FREE_SCRIPT_CALLS:
            self._scripted.add(hash(repr(asked)))
        return [
            seen.CallFinished(call, tool, tool_input, result, _is_wait(tool), failed, takes_warning, at=at)
        ]


def _is_wait(tool: str) -> bool:
    """Waiting again and again, for a subagent or a command, is no loop."""
    return tool.endswith(("wait", "wait_agent", "wait_threads", "sleep", "write_stdin"))
