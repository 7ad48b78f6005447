"""Faults that only a daemon in this process can be given."""

import anyio
import pytest

from agentwatchd.config import Config
from agentwatchd.core.model.events import TurnStarted
from agentwatchd.daemon import metrics
from agentwatchd.daemon.lifecycle import running
from agentwatchd.sessions.adapter import Adapter


@pytest.fixture
def settings(tmp_path):
    return Config(state_dir=tmp_path, alerts={"desktop": False})


async def scrape(daemon):
    return (await daemon.metrics.scrape()).decode().splitlines()


async def test_a_stuck_commit_leaves_the_last_committed_state_standing(settings, monkeypatch):
    monkeypatch.setattr(metrics, "PATIENCE", 0.05)
    async with running(settings) as daemon, anyio.create_task_group() as tasks:
        engine, stuck, freed = daemon.engine, anyio.Event(), anyio.Event()
        await engine.submit([TurnStarted(team="t", member="ana")])
        commit = engine.store.commit

        async def hang(changes):
            if changes.records:
                stuck.set()
                await freed.wait()
            await commit(changes)

        monkeypatch.setattr(engine.store, "commit", hang)
        while "agentwatchd_journal_up 1.0" not in await scrape(daemon):
            await anyio.sleep(0.01)
        tasks.start_soon(engine.submit, [TurnStarted(team="t", member="bo")])
        await stuck.wait()
        during = await scrape(daemon)
        freed.set()
        await engine.transact(lambda _tx: None)
        after = await scrape(daemon)
    assert {"agentwatchd_journal_up 0.0", 'agentwatchd_tracked{kind="members"} 1.0'} <= set(during)
    assert {"agentwatchd_journal_up 1.0", 'agentwatchd_tracked{kind="members"} 2.0'} <= set(after)


async def test_an_adapters_crash_and_its_failing_feed_show(settings, monkeypatch):
    crashed = anyio.Event()

    class Broken(Adapter):
        async def run(self):
            crashed.set()
            raise RuntimeError

        def details(self):
            return {"feed_up": False, "feed_failing": True}

    monkeypatch.setattr("agentwatchd.hosts.codex.adapter.ADAPTER", Broken)
    async with running(settings) as daemon:
        daemon.hosts.adapter("codex")
        await crashed.wait()
        lines = await scrape(daemon)
    assert 'agentwatchd_host_crashes_total{host="codex"} 0.0' not in lines
    assert 'agentwatchd_host_crashes_total{host="claude"} 0.0' in lines
    assert 'agentwatchd_host_feed_failing{host="codex"} 1.0' in lines
