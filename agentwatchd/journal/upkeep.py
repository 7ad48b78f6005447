"""Retention: long-ended sessions and finished teams go, then old records. SQLite reuses their pages."""

from itertools import islice

import anyio
import structlog

from agentwatchd.core.forgetting import aged
from agentwatchd.core.model.times import DAY, HOUR
from agentwatchd.journal.engine import Engine, Round, Unavailable
from agentwatchd.journal.transaction import Transaction

log = structlog.get_logger()

BATCH = 500  # Small enough that a commit never waits long behind it.


async def keep_tidy(engine: Engine) -> None:
    """A pass that finds nothing to do writes nothing."""
    journal, pause = engine.settings.journal, anyio.CancelScope()

    def follow_reload(_done: Round) -> None:
        if engine.settings.journal is not journal:
            pause.cancel()

    engine.listeners.append(follow_reload)
    try:
        while True:
            journal = engine.settings.journal
            try:
                await tidy(engine)
            except Unavailable as error:
                log.warning("upkeep_postponed", cause=str(error))
            with anyio.CancelScope() as pause:
                await anyio.sleep(max(min(HOUR, journal.retention / 4, journal.forget_after / 4), 0.25))
    finally:
        engine.listeners.remove(follow_reload)


async def tidy(engine: Engine) -> None:
    journal = engine.settings.journal

    def forget_some(tx: Transaction) -> int:
        batch = list(islice(aged(tx.world, tx.now - journal.forget_after, tx.now), BATCH))
        for decision in batch:
            tx.decide(decision)
        if len(batch) < BATCH:
            tx.world.recount()
        return len(batch)

    while await engine.transact(forget_some) == BATCH:
        pass
    now = engine.clock.now()
    before, oldest = now - journal.retention, await engine.store.oldest_received(up_to=now + DAY)
    if oldest is not None and oldest < before:
        await engine.checkpoint()
        while await engine.prune(before, BATCH):
            await anyio.lowlevel.checkpoint()
