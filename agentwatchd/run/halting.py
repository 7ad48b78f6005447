"""Ending a run that its hooks cannot halt."""

import threading
from signal import SIGINT, Signals

from agentwatchd.hosts.launcher import Launch
from agentwatchd.run.child import Child
from agentwatchd.run.watch import UNPRICED, Session


class Halter:
    def __init__(self, child: Child, launch: Launch) -> None:
        self.halted = False
        self.doubt: str | None = None  # Why the halt may have left something running.
        self._child, self._launch = child, launch
        self._halting = threading.Lock()

    def consider(self, tripped: Session) -> None:
        first, due = self._launch.halt_signal, tripped.steps_since_trip >= self._launch.halt_after_steps
        if tripped.trip == UNPRICED:  # No breaker is open, so no hook would halt it.
            self._halt(SIGINT)
        elif first and due and not (tripped.ended or tripped.overruled):
            self._halt(first)

    def finish(self) -> None:
        """The child is gone; wait for what it had started."""
        with self._halting:
            pass

    def _halt(self, first: Signals) -> None:
        with self._halting:
            if self._child.pid and not self.halted:
                self.halted = True
                self.doubt = self._child.halt(first)
