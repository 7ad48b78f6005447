"""What a host's `history.py` supplies, so that `audit` can read the sessions that the host has kept."""

from collections.abc import Container, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from agentwatchd.sessions.updates import Report, Sighting

Row = dict[str, Any]
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)  # A row of another shape.


class Reader(Protocol):
    """For one file. Each report has a time, and a usage has its call's id for a cursor."""

    def read(self, row: Row) -> Iterable[Report]:
        """May raise one of `MALFORMED`, and is then given the next row."""

    def finish(self) -> Iterable[Report]:
        """What only the end of the file shows."""


class HostHistory(Protocol):
    """The module itself."""

    def folders(self, home: Path, env: Mapping[str, str]) -> list[Path]: ...

    def identify(self, row: Row, path: Path) -> Sighting | None:
        """Whose file it is, if this early row shows that it is the host's."""

    def reader(self, session: Sighting, with_own_file: Container[str]) -> Reader: ...


class Transcript(NamedTuple):
    path: Path
    size: int
    modified: float
    host: str
    session: Sighting
    began: float


def time_of(row: Row) -> float:
    return datetime.fromisoformat(row["timestamp"]).timestamp()
