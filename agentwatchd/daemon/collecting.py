"""Keeps Python's cycle collector from walking all state, which stops every hook for as long as it takes.

What survives a full collection is frozen, and so left out of the next ones. The few cycles among it that die
later are found by a thorough collection, once the heap has grown and stayed so.
"""

import gc
import sys

from agentwatchd.journal.engine import Engine, Round

# A round's events are gone before a young collection sees them. Full ones come as often as by default.
_THRESHOLDS = (10_000, 1, 2)
LOOK_EVERY, GROWTH = 300.0, 2


def shorten_collections(engine: Engine) -> None:
    world, looked_at, was_grown = engine.memory.world, engine.clock.now(), False
    least = sys.getallocatedblocks()

    def follow(done: Round) -> None:
        nonlocal world, looked_at, was_grown, least
        tx = done.transaction
        if tx.world is not world:  # A commit failed, and all of the old state is such cycles.
            world = tx.world
            gc.unfreeze()
        if abs(tx.now - looked_at) < LOOK_EVERY:
            return
        is_grown = sys.getallocatedblocks() > GROWTH * least
        if is_grown and was_grown:
            gc.unfreeze()
            gc.collect()
            least, is_grown = sys.getallocatedblocks(), False
        looked_at, was_grown, least = tx.now, is_grown, min(least, sys.getallocatedblocks())

    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.callbacks.append(_freeze_survivors)
    engine.listeners.append(follow)


def _freeze_survivors(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"] == 2:
        gc.freeze()
