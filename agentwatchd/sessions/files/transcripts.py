"""The end of a host's transcript, which tells what no hook does."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from agentwatchd.core.model.names import whole_characters

TAIL = 256 * 1024
QUICK_READ = 1024 * 1024  # Bytes. More is read in a thread; for less, the handover costs most.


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


def rows_with(tail: bytes, *marks: str) -> Iterator[dict[str, Any]]:
    """The rows whose text holds one of the marks, newest first. No other is parsed."""
    wanted, end = [each for mark in marks if (each := mark.encode(errors="replace")) in tail], len(tail)
    while (found := max((tail.rfind(each, 0, end) for each in wanted), default=-1)) >= 0:
        start, stop = tail.rfind(b"\n", 0, found) + 1, tail.find(b"\n", found)
        yield from rows_of(tail[start:] if stop < 0 else tail[start:stop])
        end = start
