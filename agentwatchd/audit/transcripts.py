"""Finds transcripts, and reads their rows."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import cast

from pydantic_core import from_json

from agentwatchd.core.model.names import whole_characters
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.sessions.history import MALFORMED, HostHistory, Row, Transcript, time_of

_HEAD = 1000  # Lines in which a transcript must show whose it is.
Conversation = list[Transcript]  # A session's file, and its subagents'.


@dataclass
class Found:
    conversations: list[Conversation] = field(default_factory=list)  # The largest first.
    skipped: int = 0  # Files that could not be opened, or that are no host's.


@cache
def histories() -> dict[str, HostHistory]:
    return {name: cast(HostHistory, spec.load("history")) for name, spec in HOSTS.items() if spec.has_history}


def own_folders() -> list[Path]:
    return [folder for history in histories().values() for folder in history.folders(Path.home(), os.environ)]


def find(paths: Iterable[Path], since: float) -> Found:
    """The conversations that were written to after `since`."""
    found, transcripts = Found(), []
    for path in dict.fromkeys(file.resolve() for given in paths for file in _files(given)):
        try:
            transcripts.append(_identify(path))
        except (OSError, LookupError):
            found.skipped += 1
    recent = (each for each in _group(transcripts) if max(file.modified for file in each) >= since)
    found.conversations = sorted(recent, key=size_of, reverse=True)
    return found


def size_of(conversation: Conversation) -> int:
    return sum(file.size for file in conversation)


def rows(path: Path) -> Iterator[Row | None]:
    """None for a line that holds no JSON object."""
    with path.open("rb", buffering=1 << 18) as file:
        for line in file:
            try:
                row = from_json(line, cache_strings="keys")
            except ValueError:
                if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                row = None
                with suppress(ValueError):
                    row = from_json(whole_characters(line.decode(errors="replace").encode()))
            yield row if isinstance(row, dict) else None


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from sorted(file for file in path.rglob("*.jsonl") if file.is_file())
    elif path.is_file():
        yield path
        yield from sorted((path.parent / path.stem).glob("*/**/*.jsonl"))  # Its subagents'.
    else:
        raise UserError(f"cannot read {path}: {'not a regular' if path.exists() else 'no such'} file")


def _identify(path: Path) -> Transcript:
    for row in filter(None, islice(rows(path), _HEAD)):
        for host, history in histories().items():
            with suppress(*MALFORMED):
                if session := history.identify(row, path):
                    status = path.stat()
                    return Transcript(path, status.st_size, status.st_mtime, host, session, time_of(row))
    raise LookupError


def _group(transcripts: list[Transcript]) -> list[Conversation]:
    """Of several copies of a session, the largest is with its family, and each other is alone."""
    largest = {file.session.session: file for file in sorted(transcripts, key=lambda file: file.size)}
    families: defaultdict[object, Conversation] = defaultdict(list)
    for file in transcripts:
        top, passed = file.session.session, set()
        while top in largest and top not in passed and (parent := largest[top].session.parent):
            passed.add(top)
            top = parent
        families[top if largest[file.session.session] is file else file.path].append(file)
    return [sorted(family, key=lambda file: file.began) for family in families.values()]
