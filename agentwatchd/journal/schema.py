"""Opening the database: the directory's lock, the checks, and the migrations."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from agentwatchd.errors import UserError

DATABASE = "journal.db"


def migrations() -> list[str]:
    """The SQL of each schema version, from 1 up."""
    folder = files("agentwatchd.journal") / "migrations"
    scripts = sorted((each for each in folder.iterdir() if each.name.endswith(".sql")), key=lambda f: f.name)
    return [script.read_text(encoding="utf-8") for script in scripts]


@contextmanager
def exclusive(state_dir: Path) -> Iterator[None]:
    """The kernel drops the lock with the process, so a crash leaves nothing to clean up."""
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (state_dir / "daemon.lock").open("a")
    except OSError as error:
        raise UserError(f"cannot use the state directory {state_dir}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another agentwatchd is already using {state_dir}") from None
        yield


def migrate(path: Path) -> None:
    scripts = migrations()
    try:
        if not path.exists():
            path.touch(mode=0o600)
        # Read-only first: a file that is refused must stay as it is.
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            (tables,) = db.execute("SELECT count(*) FROM sqlite_schema").fetchone()
        if version > len(scripts):
            raise UserError(
                f"{path} is from a newer release (schema {version}; this one knows {len(scripts)})"
            )
        if tables and not version:
            raise UserError(f"{path} is some other program's database")
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute("PRAGMA journal_mode = WAL")
            for number, script in enumerate(scripts[version:], version + 1):
                db.executescript(f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {number};\nCOMMIT;")
    except (sqlite3.Error, OSError) as error:
        raise UserError(f"cannot open {path}, which is left as it is: {error}") from None
