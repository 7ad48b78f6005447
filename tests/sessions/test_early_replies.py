"""A hook is answered ahead of its commit only if that shows nothing which a crash could take back."""

import anyio
import pytest

from agentwatchd.config import Config
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.store import open_store
from agentwatchd.journal.transaction import restore
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.tracker import Tracker
from agentwatchd.sessions.updates import Report, Sighting

STORM = [seen.Step()] * 40
CASES = {
    "a step": ([], [seen.Step(), seen.CallFinished("1", "Read", {}, "text")], True),
    "the end of a turn": ([], [seen.Stopped("Done.")], False),
    "a permission": ([], [seen.DialogOpened()], False),
    "a trip": ([], STORM, False),
    "a step of a halted session": (STORM, [seen.Step()], False),
}


@pytest.mark.anyio
@pytest.mark.parametrize("case", CASES)
async def test_who_waits_for_the_disk(tmp_path, case):
    before, observations, is_early = CASES[case]
    settings, order = Config(), []
    async with open_store(tmp_path / "journal.db") as store, anyio.create_task_group() as tasks:
        engine = Engine(store, await restore(store, settings.rulebook()), settings, Clock())
        tasks.start_soon(engine.run)
        tracker = Tracker("claude", engine, Assignment(), b"key")
        await tracker.apply([Report(Sighting("s"), [seen.Prompt("Begin"), *before])])
        engine.listeners.append(lambda _round: order.append("stored"))
        await tracker.apply([Report("s", observations)], "s", hurried=True)
        order.append("answered")
        await engine.read(lambda *_: order.append("read"))
        tasks.cancel_scope.cancel()
    assert order == (["answered", "stored", "read"] if is_early else ["stored", "answered", "read"])
