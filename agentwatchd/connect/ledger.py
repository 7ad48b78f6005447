"""The record of what `connect` did, which lets `disconnect` undo exactly that."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from agentwatchd.connect.changes import Change, Edit, Keys
from agentwatchd.connect.files import Content
from agentwatchd.errors import UserError


class Connection(BaseModel):
    """One host in one scope, with what its recipe asked for."""

    host: str
    project: Path | None
    worktrees: list[Path] = []
    """The project's directory in its other git worktrees."""
    directory: Path | None
    token: str
    details: dict[str, Any]
    changes: list[Annotated[Change, Field(discriminator="kind")]]

    def is_for(self, project: Path | None) -> bool:
        return project == self.project or project in self.worktrees


class Applied(BaseModel):
    """An edit that we made. What the user had set the same way already is not among these."""

    edit: Annotated[Edit, Field(discriminator="kind")]
    replaced: str | None = None
    """The earlier value, as it was written."""


class FileRecord(BaseModel):
    """Kept per file, not per connection, because two connections can want the same entry."""

    original: Content | None
    """The file without our changes. It holds for as long as the file's text matches `digest`."""
    digest: str = ""
    mode: int = 0
    applied: list[Applied] = []
    created: list[Keys] = []
    """Tables and lists that exist only to hold our entries."""
    whole: bool = False


class Ledger(BaseModel):
    connections: list[Connection] = []
    files: dict[Path, FileRecord] = {}
    directories: list[Path] = []
    """Those that we made."""


def ledger_file(state_dir: Path) -> Path:
    return state_dir / "connect-ledger.json"


def parse_ledger(file: Path, content: Content | None) -> Ledger:
    try:
        return Ledger.model_validate_json(content.text) if content else Ledger()
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise UserError(f"{file} is damaged ({cause}); restore it, or delete it to start afresh") from None


@contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """Keeps two `connect` commands from losing each other's records."""
    folder = state_dir / "hooks"
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
