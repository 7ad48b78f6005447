"""What an audit finds. None of it holds a transcript's text."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agentwatchd.core.model.decisions import Evidence


@dataclass(slots=True)
class Finding:
    at: float
    project: str | None
    host: str
    session: str
    reason: str


@dataclass(slots=True)
class Stall(Finding):
    """A turn ended with work left, and nothing in the session was going to take it up."""

    cause: str | None = None  # The class of a provider's error.
    nudge_at: float | None = None  # None if the session went on before a nudge was due.
    until: float | None = None  # None if it never went on.

    @property
    def lost(self) -> float:
        return 0 if self.until is None else max(self.until - self.at, 0)

    @property
    def recoverable(self) -> float:
        """The part of `lost` that came after the nudge."""
        return 0 if self.until is None or self.nudge_at is None else max(self.until - self.nudge_at, 0)


@dataclass(slots=True)
class Action(Finding):
    kind: Literal["nudge", "halt", "alert"]
    evidence: Evidence | None = None


class ModelCall(NamedTuple):
    id: str | None  # The same in every copy of its row.
    host: str
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float | None
    estimated: bool


@dataclass
class Findings:
    """Of one conversation."""

    is_recent: bool = False  # Something happened in it within the time that is audited.
    stalls: list[Stall] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    unreadable_rows: int = 0
    unreadable_files: int = 0
