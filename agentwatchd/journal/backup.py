"""A copy of the database as of one commit, taken beside the writer and without holding it up."""

import errno
import fcntl
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from agentwatchd.errors import UserError

_LAST_SEQ = "SELECT max(seq, coalesce((SELECT max(seq) FROM records), 0)) FROM checkpoint"
_UNSUPPORTED = (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY)  # As a network share answers F_FULLFSYNC.


def back_up(database: Path, target: Path, *, replace: bool) -> int:
    """Returns the number of the last record that it covers. The target appears whole or not at all."""
    try:
        real = target.resolve()
        if not database.exists():
            raise UserError(f"there is no journal at {database}; is that the daemon's state directory?")
        if real.parent == database.parent.resolve() and (real.name == database.name or real.suffix != ".db"):
            raise UserError(f"{target} could be one of the daemon's own files; use a name such as backup.db")
        if real.exists() and not real.is_file():
            raise UserError(f"{target} is not a regular file")
        if real.exists() and not replace:
            raise FileExistsError
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".agentwatchd-") as folder:
            draft = Path(folder) / "backup.db"
            last_seq = _copy(database, draft)
            real.touch(mode=0o600, exist_ok=replace)  # Fails if the name was taken meanwhile.
            draft.replace(real)
        _flush(real.parent)
    except FileExistsError:
        raise UserError(f"{target} exists; choose another name, or replace it with --yes") from None
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"cannot back up {database} to {target}: {cause}") from None
    return last_seq


def _copy(database: Path, draft: Path) -> int:
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as source:
        source.execute("VACUUM INTO ?", (str(draft),))
    _flush(draft)
    with closing(sqlite3.connect(draft)) as copy:
        return int(copy.execute(_LAST_SEQ).fetchone()[0])


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS the above stops at the drive's cache.
            try:
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            except OSError as error:
                if error.errno not in _UNSUPPORTED:
                    raise
    finally:
        os.close(descriptor)
