"""One session's circuit breaker. Its counts run on the events' own times, its cool-down on the daemon's."""

from dataclasses import dataclass, field
from zlib import crc32

from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment

_NO_DIGEST = "-------- "


@dataclass(slots=True)
class Breaker:
    steps: list[Moment] = field(default_factory=list)
    # A checksum of each recent call's digest. One string is searched and saved much faster than thirty.
    calls: str = ""
    empty_run: int = 0
    repeat_run: int = 0
    has_stepped: bool = False
    step_has_repeat: bool = False

    reason: str | None = None  # Set from a trip until a reset, or a turn after the cool-down.
    tripped_at: Moment = LONG_AGO
    open_until: Moment = LONG_AGO
    halt_failed: bool = False
    trips: list[Moment] = field(default_factory=list)

    def count_step(self, at: float, empty: bool, policy: Policy) -> None:
        self.has_stepped = True
        self.step_has_repeat = False
        self.empty_run = self.empty_run + 1 if empty else 0
        self.steps.append(at)
        del self.steps[: -policy.storm_steps - 1]

    def count_call(self, digest: str | None, duration: float, policy: Policy) -> None:
        call = f"{crc32(digest.encode()):08x} " if digest else _NO_DIGEST
        if not digest or duration >= policy.wait_call or call not in self.calls:
            self.repeat_run = 0
        elif not self.step_has_repeat:
            self.repeat_run += 1
            self.step_has_repeat = self.has_stepped
        self.calls = (self.calls + call)[-policy.repeat_history * len(call) :]

    def end_runs(self) -> None:
        self.empty_run = self.repeat_run = 0

    def clear_counts(self) -> None:
        self.end_runs()
        self.steps.clear()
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
