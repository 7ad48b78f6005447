"""Retention: old records go, then long-ended sessions and finished teams."""

from contextlib import suppress

import anyio

from agentwatchd.core.times import HOUR
from agentwatchd.journal.engine import Engine, Unavailable
from agentwatchd.journal.transaction import Transaction

BATCH = 2000  # Small enough that a commit never waits long behind it.


async def keep_tidy(engine: Engine) -> None:
    """A pass that finds nothing to do writes nothing."""
    while True:
        with suppress(Unavailable):
            await tidy(engine)
        journal = engine.settings.journal
        await anyio.sleep(max(min(HOUR, journal.retention / 4, journal.forget_after / 4), 0.25))


async def tidy(engine: Engine) -> None:
    journal = engine.settings.journal

    def forget(tx: Transaction) -> None:
        for decision in list(tx.world.forgettable(tx.now - journal.forget_after, tx.now)):
            tx.decide(decision)
        tx.world.recount()

    await engine.transact(forget)
    before, oldest = engine.clock.now() - journal.retention, await engine.store.oldest_received()
    if oldest is not None and oldest < before:
        await engine.checkpoint()
        while await engine.prune(before, BATCH):
            await anyio.lowlevel.checkpoint()
