"""Observations through the shared session layer, with no daemon."""

from agentwatchd.core.model.policy import Limits, Rulebook
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.world import World
from agentwatchd.journal.outbox import Outbox
from agentwatchd.journal.transaction import Memory, Transaction
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.recorder import Recorder
from agentwatchd.sessions.updates import Report, Sighting


def events_of(observations, **sighting):
    """What the journal gets for a new session, after its start."""
    tx = Transaction(Memory(World(Rulebook()), Outbox(), 0, 0, None), 1000.0, Limits(), set(), ())
    recorder = Recorder("host", b"key", Assignment(), nudges_at_stop=False)
    recorder.record(tx, Report(Sighting("s", **sighting)))
    recorder.record(tx, Report("s", observations, reply_by=FOREVER))
    return [event for event, _ in tx.events[1:]]
