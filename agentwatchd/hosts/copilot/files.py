"""The files that Copilot CLI keeps beside a session's transcript."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from agentwatchd.core.model.events import MAX_LIST
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.files.transcripts import read_tail
from agentwatchd.sessions.processes import CLOCK_SLACK, HostProcess, find_host_process

_TODOS = f"SELECT title, status FROM todos ORDER BY status = 'done', rowid LIMIT {MAX_LIST}"


class Workspace(NamedTuple):
    cwd: str | None = None
    title: str | None = None


def read_workspace(folder: Path) -> Workspace:
    """Until a person names the session, its name is its first prompt, which the journal must not hold."""
    import yaml  # A megabyte, which a daemon without Copilot sessions does not need.

    with suppress(yaml.YAMLError, RecursionError):
        match yaml.load(read_tail(folder / "workspace.yaml"), yaml.BaseLoader):
            case {"cwd": str(cwd), "name": str(name), "user_named": "true"}:
                return Workspace(cwd, name)
            case {"cwd": str(cwd)}:
                return Workspace(cwd)
    return Workspace()


def live_sessions(sessions: Path) -> Iterator[tuple[Path, HostProcess]]:
    """The folder of each session that a process has open. A crash leaves its lock behind."""
    for lock in sessions.glob("*/inuse.*.lock"):
        with suppress(OSError, ValueError, OverflowError):
            process = find_host_process(int(lock.name.split(".")[1]), "copilot")
            if process and process.id.started < lock.stat().st_mtime + CLOCK_SLACK:
                yield lock.parent, process


def read_todos(folder: Path, sessions: Path) -> seen.Todos | None:
    """None if there is no list, or it cannot be read just now."""
    database = folder / "session.db"
    # Even a reader makes files beside a database in WAL mode, which we may do only in Copilot's own.
    is_copilots = folder.parent == sessions and folder.name != ".."
    with suppress(sqlite3.Error, OSError, ValueError):
        if database.is_file() and (is_copilots or not os.path.lexists(f"{database}-wal")):
            address = f"{database.as_uri()}?{'mode=ro' if is_copilots else 'immutable=1'}"
            with closing(sqlite3.connect(address, uri=True, timeout=0.2)) as connection:
                # The agent writes this file's schema, and a view can be endless.
                connection.set_progress_handler(lambda: 1, 5_000_000)
                return seen.Todos(connection.execute(_TODOS).fetchall())
    return None
