"""Reading files, and replacing several of them all or not at all."""

import os
import stat
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from agentwatchd.errors import UserError


@dataclass(frozen=True)
class Content:
    text: str
    mode: int


@dataclass(frozen=True)
class Rewrite:
    """One file's step. None stands for no file."""

    file: Path
    before: Content | None
    after: Content | None

    @property
    def action(self) -> str:
        return "change" if self.before and self.after else "create" if self.after else "remove"


def read(file: Path) -> Content | None:
    try:
        # Not utf-8-sig and no newline translation: the text must go back byte for byte.
        return Content(file.read_bytes().decode(), stat.S_IMODE(file.stat().st_mode))
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{file}: not UTF-8 (at line {line}); save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"{file}: cannot read it: {error.strerror}") from None


def missing_directories(file: Path) -> list[Path]:
    return [parent for parent in file.resolve().parents if not parent.exists()]


def remove_empty(directories: Iterable[Path]) -> None:
    for directory in sorted(directories, reverse=True):
        with suppress(OSError):
            directory.rmdir()


def rewrite_all(rewrites: Sequence[Rewrite]) -> None:
    with ExitStack() as rollback:
        for rewrite in rewrites:
            if read(rewrite.file) != rewrite.before:
                raise UserError(f"{rewrite.file} changed just now, so nothing was written; try again")
            rollback.callback(remove_empty, missing_directories(rewrite.file))
            try:
                _replace(rewrite.file, rewrite.after)
            except OSError as error:
                raise UserError(f"{rewrite.file}: {error.strerror}; nothing was changed") from None
            rollback.callback(_replace, rewrite.file, rewrite.before)
        rollback.pop_all()


def _replace(file: Path, content: Content | None) -> None:
    real = file.resolve()  # A link into a dotfiles directory stays a link.
    if content is None:
        real.unlink(missing_ok=True)
        return
    real.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=real.parent, prefix=f".{real.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content.text.encode())
            stream.flush()
            with suppress(FileNotFoundError, PermissionError):
                owner = real.stat()
                os.fchown(descriptor, owner.st_uid, owner.st_gid)
            os.fchmod(descriptor, content.mode)
            os.fsync(descriptor)
        Path(name).replace(real)
    finally:
        Path(name).unlink(missing_ok=True)
