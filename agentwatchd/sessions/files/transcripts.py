"""The end of a host's transcript, which tells what no hook does."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from agentwatchd.core.model.names import whole_characters

TAIL = 256 * 1024


def read_tail(path: Path | None) -> bytes:
    with suppress(OSError, ValueError):
        if path and path.is_file():
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - TAIL, 0))
                return file.read(2 * TAIL)
    return b""


def rows_of(tail: bytes) -> Iterator[dict[str, Any]]:
    """The objects of JSON Lines, newest first. The first line and the last may be cut."""
    for line in reversed(tail.splitlines()):
        with suppress(ValueError):
            if isinstance(row := from_json(whole_characters(line)), dict):
                yield row
