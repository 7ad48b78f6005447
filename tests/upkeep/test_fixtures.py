"""Every release opens the database of every earlier schema version. `make fixture` writes the current one."""

import json
import shutil
import sqlite3
from contextlib import closing
from typing import get_args

import pytest
from pydantic import TypeAdapter

from agentwatchd.core.model.decisions import Decision
from agentwatchd.core.model.events import Event
from agentwatchd.core.world import World
from agentwatchd.journal.schema import migrations, prepare
from agentwatchd.journal.store import open_store
from agentwatchd.journal.transaction import restore
from tests.support.daemon import DaemonProcess
from tests.support.events import event
from tests.support.saving import saved
from tests.upkeep.make_fixture import FIXTURES, SETTINGS, summary

VERSIONS = range(1, len(migrations()) + 1)


def rows(path, sql):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        return db.execute(sql).fetchall()


def lost(old, new, path=""):
    """Where `new` lacks or changes something of `old`. It may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [at for key in old for at in lost(old[key], new.get(key, ...), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [at for pair in zip(old, new, strict=True) for at in lost(*pair, f"{path}[]")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def expected(version):
    return json.loads((FIXTURES / f"schema-{version}.json").read_text(encoding="utf-8"))


def test_the_current_fixture_has_everything_in_it():
    path = FIXTURES / f"schema-{VERSIONS[-1]}.db"
    assert rows(path, "PRAGMA user_version") == [(VERSIONS[-1],)]
    every_type = {model.model_fields["type"].default for model in get_args(Event | Decision)}
    for side in ("<=", ">"):
        sql = (
            f"SELECT json_extract(body, '$.type') FROM records WHERE seq {side} (SELECT seq FROM checkpoint)"
        )
        assert {kind for (kind,) in rows(path, sql)} == every_type
    sql = "SELECT coalesce(json_extract(entry, '$.message.type'), kind) FROM outbox"
    assert {kind for (kind,) in rows(path, sql)} == {"nudge", "notice", "halt", "alert"}


@pytest.mark.anyio
@pytest.mark.parametrize("version", VERSIONS)
async def test_it_opens_whole(version, tmp_path):
    path = shutil.copyfile(FIXTURES / f"schema-{version}.db", tmp_path / "journal.db")
    prepare(path)
    world, record = World(SETTINGS.rulebook()), TypeAdapter(Event | Decision)
    for (body,) in rows(path, "SELECT body FROM records"):
        assert not lost(json.loads(body), json.loads(record.validate_json(body).model_dump_json()))
    snapshots = dict(rows(path, "SELECT team, state FROM snapshots"))
    for team, state in snapshots.items():
        world.load(team, state)
    for team, state in saved(world).items():
        assert not lost(json.loads(snapshots[team]), json.loads(state))
    async with open_store(path) as store:
        memory = await restore(store, SETTINGS.rulebook())
    assert not lost(expected(version), summary(memory, expected(version)["now"]))


@pytest.mark.parametrize("version", VERSIONS)
def test_the_daemon_runs_on_it(version, tmp_path):
    daemon = DaemonProcess(tmp_path, {"journal": {"retention": "3650d", "forget_after": "3650d"}})
    daemon.state_dir.mkdir()
    shutil.copyfile(FIXTURES / f"schema-{version}.db", daemon.state_dir / "journal.db")
    with daemon:
        assert len(daemon.members()) == len(expected(version)["members"])
        assert len(daemon.records()) > expected(version)["seq"]
        assert daemon.post(event("step", team="saved", id="first"))["duplicates"] == 1
        assert daemon.member("tail", "cy")["hold"] == "paused"
