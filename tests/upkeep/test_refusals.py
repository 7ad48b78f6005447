"""A database that cannot be used is refused in one line, and no file is changed."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.daemon import DaemonProcess
from tests.support.events import event, stalled

CRASH = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript(sys.argv[2])
os._exit(0)
"""
EDITS = {
    "PRAGMA user_version = 99": "newer release (schema 99",
    "PRAGMA user_version = 0": "some other program's database",
    'UPDATE records SET body = \'{"type": "SECRET"}\'; UPDATE checkpoint SET seq = 0': "is damaged",
    "UPDATE snapshots SET state = x'00'": "is damaged",
    "DELETE FROM checkpoint": "is damaged",
    "DROP TABLE outbox": "is damaged",
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def sound_state(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("sound")) as daemon:
        daemon.post(*stalled(), *[event("runtime_activity", "bo")] * 2000)
        assert daemon.stop() == 0
    return contents(daemon.state_dir)


@pytest.fixture
def daemon(tmp_path, sound_state):
    daemon = DaemonProcess(tmp_path)
    daemon.state_dir.mkdir()
    for name, data in sound_state.items():
        (daemon.state_dir / name).write_bytes(data)
    daemon.database = daemon.state_dir / "journal.db"
    return daemon


def assert_refused(daemon, words):
    before = contents(daemon.state_dir)
    result = daemon.cli("serve")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert words in line and "journal.db" in line and "SECRET" not in line
    assert contents(daemon.state_dir) == before


def edit_and_crash(database, sql):
    subprocess.run([sys.executable, "-c", CRASH, database, sql], check=True)
    assert database.with_name("journal.db-wal").stat().st_size


@pytest.mark.parametrize("sql", EDITS)
def test_after_a_crash(daemon, sql):
    edit_and_crash(daemon.database, sql)
    assert_refused(daemon, EDITS[sql])


@pytest.mark.parametrize("sql", list(EDITS)[::2])
def test_after_a_clean_stop(daemon, sql):
    with closing(sqlite3.connect(daemon.database)) as db:
        db.executescript(sql)
    assert_refused(daemon, EDITS[sql])


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"not a database\n" * 500,
        lambda data: data[: len(data) // 2],
        lambda data: data[:-40960] + bytes(4096) + data[-36864:],  # Old records, which no restart reads.
    ],
    ids=["overwritten", "cut short", "a page lost"],
)
def test_a_harmed_file(daemon, harm):
    daemon.database.write_bytes(harm(daemon.database.read_bytes()))
    assert_refused(daemon, "is damaged")


@pytest.mark.parametrize("in_its_place", ["nothing", "a backup"])
def test_a_log_without_its_database(daemon, tmp_path, in_its_place):
    daemon.cli("backup", tmp_path / "backup.db", check=True)
    edit_and_crash(daemon.database, "DELETE FROM records")
    daemon.database.unlink()
    if in_its_place == "a backup":
        (tmp_path / "backup.db").rename(daemon.database)
    assert_refused(daemon, "journal.db-wal is left from another")


def test_an_error_inside_a_task_group_is_one_line(daemon):
    program = """
from agentwatchd.cli import main
from agentwatchd.errors import UserError
from agentwatchd.daemon.adapters import Hosts
async def refuse(self): raise UserError("this host cannot start")
Hosts.reload = refuse
main()
"""
    result = subprocess.run(
        [sys.executable, "-c", program, "serve"], env=daemon.env, capture_output=True, text=True
    )
    assert result.returncode == 1
    said = [line for line in result.stderr.splitlines() if not line.startswith("{")]
    assert said == ["agentwatchd: this host cannot start"]
