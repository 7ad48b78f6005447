"""The daemon's clock: Unix time that moves only forward, except in jumps that are reported."""

import time
from collections.abc import Callable

JUMP = 2.0  # Less than this is drift.


class Clock:
    def __init__(
        self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self._wall, self._monotonic = wall, monotonic
        self._offset = wall() - monotonic()

    def now(self) -> float:
        # Rounded to what survives the journal's JSON, so that a replay sees the very same times.
        return round(self._offset + self._monotonic(), 4)

    def has_jumped(self) -> bool:
        return abs(self._wall() - self.now()) >= JUMP

    def follow_wall(self) -> float:
        """Catch up after a suspension or a change of the wall clock. Returns the jump, or 0."""
        if not self.has_jumped():
            return 0
        jump = self._wall() - self.now()
        self._offset += jump
        return jump
