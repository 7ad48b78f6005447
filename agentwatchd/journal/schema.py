"""Opening the database: the directory's lock, the checks, and the migrations."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from agentwatchd.errors import UserError

DATABASE = "journal.db"
# On macOS fsync leaves the data in the drive's cache. Elsewhere the last two change nothing.
DURABLE = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;"
_KEEPS_NO_LOG = b"\x01\x01"  # The file format in the header of a backup.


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


def untouched(path: Path) -> str:
    """A URI for reading that, unlike plain `mode=ro`, changes no file. Hold the directory's lock."""
    if not _beside(path, "wal").exists():
        return f"{path.as_uri()}?immutable=1"
    return f"{path.as_uri()}?mode=ro&readonly_shm={int(_beside(path, 'shm').exists())}"


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged and is left as it is ({cause}); restore a backup")


def prepare(path: Path) -> None:
    """Refuse a database before anything has been written to it, or bring it to this release's schema."""
    try:
        _refuse_stray_log(path)
        current = path.exists() and _check(path) == len(migrations())
    except OSError as error:
        raise UserError(f"cannot open {path}: {error.strerror}") from None
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise damaged(path, error) from None
        raise UserError(f"cannot open {path}, which is left as it is: {error}") from None
    if not current:
        migrate(path)


def migrate(path: Path) -> None:
    try:
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            version = _version(db, path)
            db.executescript(DURABLE)
            db.execute("PRAGMA journal_mode = WAL")
            for number, script in enumerate(migrations()[version:], version + 1):
                db.executescript(f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {number};\nCOMMIT;")
    except (sqlite3.Error, OSError) as error:
        raise UserError(f"cannot open {path} for writing: {error}") from None


def _check(path: Path) -> int:
    with closing(sqlite3.connect(untouched(path), uri=True)) as db:
        version = _version(db, path)
        (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise damaged(path, finding.splitlines()[-1])
    return version


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > (known := len(migrations())):
        raise UserError(f"{path} is from a newer release (schema {version}; this one knows {known})")
    if version < 1 and db.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
        raise UserError(f"{path} is some other program's database")
    return version


def _refuse_stray_log(path: Path) -> None:
    """SQLite would delete a log whose database is gone, and would apply an old one to a restored backup."""
    log, header = _beside(path, "wal"), b""
    if not log.exists() or not log.stat().st_size:
        return
    if path.exists():
        with path.open("rb") as file:
            header = file.read(20)
    if not header or header[18:] == _KEEPS_NO_LOG:
        raise UserError(f"{log} is left from another {path.name}; put that one back, or remove {log.name}")


def _beside(path: Path, suffix: str) -> Path:
    real = path.resolve()
    return real.with_name(f"{real.name}-{suffix}")
