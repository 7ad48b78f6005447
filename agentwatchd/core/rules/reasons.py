"""What the rows of every table of reasons share.

A hold, an activation, an escalation, a trip or a refusal is one row: its condition and its words together.
The rules walk the tables, and the presenter, the metrics and the API's schema read them.
"""

from dataclasses import dataclass
from typing import Literal, TypeVar

# The command that a reason advises. All but `doctor` take the name of the member or team.
Verb = Literal["nudge", "resume", "reset", "explain", "doctor", "task list"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reason:
    name: str  # In the journal, the API and the metrics, so it never changes.
    label: str  # A few words for a column or a badge.
    says: str  # Without a full stop, since a detail may follow.


Row = TypeVar("Row", bound=Reason)


def by_name(*rows: Row) -> dict[str, Row]:
    """The rows in their order. A name that is used twice is an error, since one row would hide the other."""
    table = {row.name: row for row in rows}
    if len(table) < len(rows):
        raise ValueError("two reasons have the same name")
    return table
