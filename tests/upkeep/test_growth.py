"""Weeks of sessions coming and going, on a virtual clock, with the default retention."""

import sqlite3
from contextlib import closing

import anyio
import pytest

from agentwatchd.core import roster
from agentwatchd.core.model.decisions import Delivery
from agentwatchd.core.model.times import DAY
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.store import open_store
from agentwatchd.journal.transaction import restore
from agentwatchd.journal.upkeep import tidy
from tests.support.events import event
from tests.upkeep.make_fixture import SETTINGS, Scene

SESSIONS_A_DAY = 100


def deliver_all(tx):
    for entry in list(tx.outbox.entries.values()):
        tx.outbox.drop(entry.message.id)
        tx.decide(Delivery.of(entry.message, tx.now, "delivered"))


def lifetime(name):
    """A solo session that will be nudged once, and one more session of a member that stays."""
    return [
        event("session_started", team=name, session=name, host="claude", solo=True),
        event("todos_replaced", team=name, todos=[{"text": "Write the parser", "status": "pending"}]),
        *(event("tool_finished", team=name, id=f"{name}-{call}", tool="bash") for call in range(10)),
        event("turn_settled", team=name),
        event("session_started", session=name),
        event("turn_settled", session=name),
        event("session_ended", session=name),
    ]


async def live_one_day(scene, day):
    names = [f"ses_{day:03}_{number:03}" for number in range(SESSIONS_A_DAY)]
    await scene.post(*(each for name in names for each in lifetime(name)))
    await scene.wait(100)
    assert len(scene.engine.memory.outbox.entries) == len(names)
    await scene.engine.transact(deliver_all)
    await scene.post(*(event("session_ended", team=name) for name in names))
    scene.now += DAY - 100
    await tidy(scene.engine)


@pytest.mark.anyio
async def test_the_file_stops_growing(tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "REMEMBERED_COUNTS", 500)  # Reached within the test, like every other bound.
    scene, sizes = Scene(), []
    async with open_store(tmp_path / "journal.db") as store, anyio.create_task_group() as tasks:
        scene.engine = Engine(store, await restore(store, SETTINGS.rulebook()), SETTINGS, scene.clock)
        tasks.start_soon(scene.engine.run)
        for day in range(49):  # The file grows once more when record numbers take another byte.
            await live_one_day(scene, day)
            with closing(sqlite3.connect(store.path)) as db:
                sizes.append(db.execute("PRAGMA page_count").fetchone()[0] * 4)
        scene.engine.stop()
    print("KiB after each week:", sizes[6::7])
    assert sizes[6] > 4 * sizes[0]
    assert sizes[-1] <= sizes[-15] * 1.003
    world = scene.engine.memory.world
    assert len(world.teams) <= 7 * SESSIONS_A_DAY + 1
    assert world.session_count <= 14 * SESSIONS_A_DAY
    assert len(world.shared.counts) == 500
