"""Lapses in supervision that are the daemon's own, told to a person as they begin and end."""

from agentwatchd.dispatch.alerting import Alerter
from agentwatchd.journal.engine import Engine, Round

_UNWRITABLE = (
    "The journal cannot be written, as on a full disk. Halted sessions stay halted, but no agent is "
    "nudged and no new loop is caught until it can."
)
_FULL = "The limit on {0} is reached, so new ones go unsupervised. Raise limits.{0} in the configuration."


def tell_of_troubles(engine: Engine, alerter: Alerter) -> None:
    told: set[str] = set()

    def follow_limits(_done: Round) -> None:
        reached = engine.memory.limits_reached
        for kind in told.symmetric_difference(reached):
            alerter.tell_trouble(f"limits.{kind}", _FULL.format(kind) if kind in reached else None)
            told.symmetric_difference_update([kind])

    engine.listeners.append(follow_limits)
    engine.on_health = lambda healthy: alerter.tell_trouble("journal", None if healthy else _UNWRITABLE)
