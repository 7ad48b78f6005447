"""One session's circuit breaker. Its counts run on the events' own times, its cool-down on the daemon's."""

from dataclasses import dataclass, field
from zlib import crc32

from agentwatchd.core.model.events import Step, ToolFinished
from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment

_NO_DIGEST = "-------- "


def checksum(digest: str | None) -> str:
    return f"{crc32(digest.encode()):08x} " if digest else _NO_DIGEST


@dataclass(slots=True)
class FailureRun:
    failure: str
    since: Moment
    count: int = 0
    step_at: Moment | None = None  # Of the step that it last counted.


@dataclass(slots=True)
class Breaker:
    steps: list[Moment] = field(default_factory=list)
    # A checksum of each recent call's digest. One string is searched and saved much faster than thirty.
    calls: str = ""
    empty_run: int = 0
    repeat_run: int = 0
    has_stepped: bool = False
    step_has_repeat: bool = False
    repeats_since: Moment = LONG_AGO
    repeated_tool: str = ""
    warned: bool = False  # Of this run of repeats.
    has_new_call: bool = False  # In this turn.
    toolless_run: int = 0
    toolless_since: Moment = LONG_AGO
    idle_turns: list[Moment] = field(default_factory=list)
    compactions: list[Moment] = field(default_factory=list)
    failures: dict[str, FailureRun] = field(default_factory=dict)  # By tool or command.

    reason: str | None = None  # Set from a trip until a reset, or a turn after the cool-down.
    tripped_at: Moment = LONG_AGO
    open_until: Moment = LONG_AGO
    halt_failed: bool = False
    trips: list[Moment] = field(default_factory=list)

    def count_step(self, step: Step, at: float, policy: Policy) -> None:
        self.has_stepped = True
        self.step_has_repeat = False
        self.empty_run = self.empty_run + 1 if step.empty else 0
        if step.toolless:
            self.toolless_since = self.toolless_since if self.toolless_run else at
            self.toolless_run += 1
        self.steps.append(at)
        del self.steps[: -policy.storm_steps - 1]

    def count_call(self, call: ToolFinished, started: float, at: float, policy: Policy) -> None:
        mark = checksum(call.digest)
        is_new = not call.digest or mark not in self.calls
        if is_new and call.kind != "talk":
            self.has_new_call, self.toolless_run = True, 0
        if is_new or call.kind == "wait" or (at - started >= policy.wait_call and call.failure is None):
            self.repeat_run = 0
        elif not self.step_has_repeat and call.kind != "cleanup":  # Deletions all look alike.
            if not self.repeat_run:
                self.repeats_since, self.warned = started, False
            self.repeat_run += 1
            self.step_has_repeat, self.repeated_tool = self.has_stepped, call.tool
        self.calls = (self.calls + mark)[-policy.repeat_history * len(mark) :]

    def end_runs(self) -> None:
        self.empty_run = self.repeat_run = self.toolless_run = 0

    def clear_counts(self) -> None:
        self.end_runs()
        for counted in (self.steps, self.idle_turns, self.compactions, self.failures):
            counted.clear()
        self.calls = ""

    def cooldown_end(self, now: float, policy: Policy) -> float:
        """When a trip at `now` would end."""
        earlier = sum(now - trip < policy.trip_window for trip in self.trips)
        if earlier + 1 >= policy.trips_to_latch:
            return FOREVER
        return now + policy.breaker_cooldown * 2.0 ** min(earlier, 10)

    def trip(self, reason: str, now: float, until: float, policy: Policy) -> None:
        self.reason, self.tripped_at, self.open_until, self.halt_failed = reason, now, until, False
        self.trips = [*self.trips, now][-policy.trips_to_latch :]

    def close(self) -> None:
        self.reason, self.open_until, self.halt_failed = None, LONG_AGO, False

    def reset(self) -> None:
        self.close()
        self.clear_counts()
        self.trips.clear()
