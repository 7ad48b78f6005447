"""A checkpoint is written in slices while events go on, and is the state of one moment all the same."""

import json
import sqlite3
from contextlib import asynccontextmanager, closing

import anyio
import pytest

from agentwatchd.config import Config
from agentwatchd.core import schedule
from agentwatchd.core.model.parsing import parse_json
from agentwatchd.core.snapshot import joined
from agentwatchd.core.world import World
from agentwatchd.journal import checkpoints
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import Engine, Unavailable
from agentwatchd.journal.store import open_store
from agentwatchd.journal.transaction import refold, restore
from tests.simulation.machine import VirtualLoop
from tests.simulation.run import Run
from tests.support.events import event, stalled, task
from tests.support.saving import saved
from tests.support.story import Story
from tests.upkeep.make_fixture import FIXTURES

pytestmark = pytest.mark.anyio
RECORDS = "SELECT seq, received, decided, body FROM records"
RULES = Config().rulebook()


def every_kind_of_record():
    with closing(sqlite3.connect(f"{(FIXTURES / 'schema-3.db').as_uri()}?immutable=1", uri=True)) as db:
        return db.execute(RECORDS).fetchall()


def simulated(seed):
    async def play():
        await (run := Run(seed)).play()
        return run.disk.db.execute(RECORDS).fetchall()

    return anyio.run(play, backend_options={"loop_factory": VirtualLoop})


def changes_to_other_members():
    events = [
        *(event("member_joined", name, lead=name == "lead") for name in ("ana", "bo", "cy", "lead")),
        task("1", "in_progress", "ana"),
        task("2", "pending", "bo", blocked_by=["1"]),
        task("3", "pending", "cy", blocked_by=["gone"]),
        event("member_left", "ana"),
        task("1", "completed", None),
        task("2", "pending", "cy"),
        event("session_started", "bo", team="one", session="s", host="codex"),
        event("session_started", "bo", team="two", session="s", host="codex"),
        event("bound", "cy", session="s"),
    ]
    forgetting = [{"team": "t", "members": ["cy"]}, {"team": "one"}]
    records = [*events, *({"type": "forget", "at": 99} | each for each in forgetting)]
    return [(seq, seq, each["type"] == "forget", json.dumps(each)) for seq, each in enumerate(records, 1)]


@pytest.mark.parametrize("journal", [every_kind_of_record, changes_to_other_members, *range(4)])
def test_no_record_changes_a_snapshot_that_was_begun_before_it(journal):
    world = World(RULES)
    for record in journal() if callable(journal) else simulated(journal):
        before = saved(world)
        world.unsaved = set(world.teams)
        world.snapshot = world.take_snapshot()
        refold(world, *record)
        assert dict(joined(world.snapshot.pieces)) == before, record
        assert {
            key for key, state in saved(world).items() if key and state != before.get(key)
        } <= world.unsaved


@asynccontextmanager
async def engine_in(folder, every=10**9):
    settings = Config(journal={"checkpoint_every": every})
    async with open_store(folder / "journal.db") as store, anyio.create_task_group() as tasks:
        engine = Engine(store, await restore(store, RULES), settings, Clock())
        tasks.start_soon(engine.run)
        yield engine
        tasks.cancel_scope.cancel()  # As a crash.


async def submit(engine, events):
    await engine.submit(parse_json(json.dumps(list(events)).encode()))


def query(folder, sql):
    with closing(sqlite3.connect(folder / "journal.db")) as db:
        return db.execute(sql).fetchall()


async def assert_restores(engine):
    assert saved((await restore(engine.store, RULES)).world) == saved(engine.memory.world)


@pytest.fixture
def small_slices(monkeypatch):
    monkeypatch.setattr(checkpoints, "SLICE", 5000)


async def test_events_are_stored_between_its_slices_and_each_slice_leaves_a_whole_state(
    tmp_path, small_slices
):
    async with engine_in(tmp_path) as engine, anyio.create_task_group() as tasks:
        await submit(engine, (event("member_joined", f"m{number}") for number in range(100)))
        await submit(engine, (task(str(number), "pending", f"m{number % 100}") for number in range(1000)))
        await engine.checkpoint()
        await submit(engine, [event("step", "m0")])
        tasks.start_soon(engine.checkpoint)
        between = 0
        while query(tmp_path, "SELECT generation FROM checkpoint") == [(1,)]:
            await submit(engine, [task(str(999 - between), "completed"), event("step", f"m{99 - between}")])
            async with engine._writing:
                await assert_restores(engine)
            between += 1
    assert between > 5
    assert query(tmp_path, "SELECT generation FROM checkpoint") == [(2,)]


async def test_one_that_fails_halfway_costs_no_event_and_leaves_nothing_behind(tmp_path, small_slices):
    async with engine_in(tmp_path) as engine:
        await submit(engine, (event("member_joined", team=f"t{number}") for number in range(30)))
        save = engine.store.save_snapshots

        async def fail_at_the_end(parts, is_first, completing):
            if completing:
                raise sqlite3.OperationalError("database or disk is full")
            await save(parts, is_first=is_first, completing=completing)

        engine.store.save_snapshots = fail_at_the_end
        with pytest.raises(Unavailable, match="checkpoint"):
            await engine.checkpoint()
        await submit(engine, [event("step", team="t0")])
        await assert_restores(engine)
        engine.store.save_snapshots = save
        await engine.checkpoint()
        await assert_restores(engine)
        assert query(tmp_path, "SELECT sum(length(state)) FROM snapshots") == [
            (sum(map(len, saved(engine.memory.world).values())),)
        ]


async def test_they_grow_rarer_as_members_make_them_dearer(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "CROWD", 25)
    async with engine_in(tmp_path, every=100) as engine:
        await submit(engine, (event("member_joined", f"m{number}") for number in range(50)))
        await engine.checkpoint()
        reached = []
        for _ in range(2):
            await submit(engine, [event("member_joined", "m0")] * 100)
            await engine.transact(lambda _tx: None)
            reached += query(tmp_path, "SELECT seq FROM checkpoint")
    assert reached == [(50,), (250,)]


def test_a_crowd_that_falls_due_together_is_all_decided_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr(schedule, "AT_ONCE", 10)
    story = Story().at(0, *(each for number in range(25) for each in stalled(f"m{number}", f"t{number}")))
    times = [at for at, _, _ in story.until(120, "nudge")]
    assert len(times) == 25 and max(map(times.count, times)) <= 10 and max(times) - min(times) < 1
