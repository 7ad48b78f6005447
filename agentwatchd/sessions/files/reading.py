"""JSON files that another program rewrites at any moment."""

import os
import stat
from codecs import BOM_UTF8
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import structlog
from pydantic import ValidationError
from pydantic_core import from_json

from agentwatchd.core.model.names import whole_characters
from agentwatchd.errors import field_path

T = TypeVar("T")
log = structlog.get_logger()

MAX_SIZE = 10 * 1024 * 1024


class Unreadable(Exception):
    """The text names the cause and quotes nothing from the file."""


def read_json(path: Path, parse: Callable[[Any], T]) -> T | None:
    """None if there is no such file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_SIZE:
            raise Unreadable("not a regular file of at most 10 MiB")
        return parse(from_json(whole_characters(path.read_bytes().removeprefix(BOM_UTF8))))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(error.strerror) from None
    except ValidationError as error:
        first = error.errors()[0]
        raise Unreadable(f"{field_path(first['loc']) or 'the top level'}: {first['msg']}") from None
    except ValueError as error:
        raise Unreadable(f"not JSON: {error}") from None


@dataclass
class JsonFile(Generic[T]):
    """`value` is None while the file is absent, and the last good one while it has a `problem`."""

    path: Path
    parse: Callable[[Any], T]
    value: T | None = None
    problem: str | None = None
    _stamp: tuple[int, int, int] | None = None

    def refresh(self, touched: Container[Path] = ()) -> None:
        """Read it if it has changed. `touched` catches two writes within one tick of the file clock."""
        try:
            status = self.path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        except OSError:
            stamp = None
        if stamp and stamp == self._stamp and self.path not in touched:
            return
        self._stamp = stamp
        try:
            self.value, self.problem = read_json(self.path, self.parse), None
        except Unreadable as error:
            if self.problem is None and stamp and stamp[1]:  # Empty: it is being written.
                log.warning("file_unreadable", path=str(self.path), error=str(error))
            self.problem = str(error)


@dataclass
class JsonFolder(Generic[T]):
    """The `*.json` files of a directory, without dot files."""

    path: Path
    parse: Callable[[Any], T]
    files: dict[str, JsonFile[T]] = field(default_factory=dict)  # By name, without the suffix.
    exists: bool = False

    def refresh(self, touched: Container[Path] = ()) -> None:
        try:
            names = os.listdir(self.path)  # noqa: PTH208 - a Path for each entry costs more than its stat
            self.exists = True
        except (FileNotFoundError, NotADirectoryError):
            names, self.exists = [], False
        except OSError as error:
            log.warning("directory_unreadable", path=str(self.path), error=error.strerror)
            return
        stems = (name.removesuffix(".json") for name in names if _is_listed(name))
        self.files = {
            stem: self.files.get(stem) or JsonFile(self.path / f"{stem}.json", self.parse)
            for stem in sorted(stems, key=lambda stem: (len(stem), stem))  # 9 before 10
        }
        for file in self.files.values():
            file.refresh(touched)

    def refresh_only(self, paths: Iterable[Path]) -> None:
        """Read or forget just these entries. Paths of anything else are passed over."""
        for path in paths:
            if path.parent == self.path and _is_listed(path.name):
                file = self.files.setdefault(path.stem, JsonFile(path, self.parse))
                file.refresh({path})
                if file.value is None and file.problem is None and not path.exists():
                    del self.files[path.stem]

    def values(self) -> list[T]:
        return [file.value for file in self.files.values() if file.value is not None]

    def never_read(self) -> set[str]:
        """The files that have had no good value since the daemon started."""
        return {stem for stem, file in self.files.items() if file.problem and file.value is None}

    def problems(self) -> dict[str, str]:
        return {str(file.path): file.problem for file in self.files.values() if file.problem}


def _is_listed(name: str) -> bool:
    return name.endswith(".json") and not name.startswith(".")
