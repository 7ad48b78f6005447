"""Looking back through the journal. A look can be long, so it has its own connection and thread."""

import json
import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import anyio
from pydantic_core import from_json

from agentwatchd.core.model.spend import Spend
from agentwatchd.journal.engine import Unavailable

T = TypeVar("T")
Record = dict[str, Any]

_TYPE = "json_extract(body, '$.type')"
_IN_SPAN = "seq >= :first AND seq < :end AND (:team IS NULL OR team = :team)"
_OF_KINDS = f"{_TYPE} IN (SELECT value FROM json_each(:kinds))"
_CHAIN = """
    WITH RECURSIVE chain (link) AS (
        SELECT :last UNION ALL SELECT previous FROM records JOIN chain ON seq = link WHERE previous >= :first
    )
    SELECT seq, received, body FROM chain CROSS JOIN records ON seq = link
"""
_USAGE = f"""
    SELECT team, json_extract(body, '$.member') AS member,
        total(json_extract(body, '$.input')), total(json_extract(body, '$.output')),
        total(json_extract(body, '$.cache_read')), total(json_extract(body, '$.cache_write')),
        total(json_extract(body, '$.cost')), max(json_extract(body, '$.estimated')),
        max(json_extract(body, '$.cost') IS NULL)
    FROM records WHERE {_IN_SPAN} AND {_TYPE} = 'usage' GROUP BY team, member
"""
_CALLERS = f"""
    SELECT json_extract(body, '$.member') FROM records WHERE {_IN_SPAN} AND {_TYPE} = 'tool_finished'
    AND json_extract(body, '$.kind') IS NOT 'talk'
"""


class Span(NamedTuple):
    """The records from the number `first` up to, and without, `end`."""

    first: int
    end: int
    team: str | None = None  # Its key.


class History:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        (first, last) = db.execute(
            "SELECT (SELECT min(seq) FROM records), (SELECT max(seq) FROM records)"
        ).fetchone()
        self.whole = Span(first or 0, (last or -1) + 1)

    def pruned_before(self, now: float) -> float | None:
        """The time of the oldest record, if older ones have been pruned."""
        if self.whole.first:
            return self._received(self.whole.first) if self.whole.first > 1 else None
        return now if self._db.execute("SELECT seq FROM checkpoint").fetchone()[0] else None

    def first_at(self, at: float) -> int:
        """The number of the first record from that time on. Times rise with the numbers."""
        return self.whole.first + bisect_left(range(self.whole.first, self.whole.end), at, key=self._received)

    def page(
        self, span: Span, limit: int, *, member_from: int | None, only_decisions: bool, stalls: bool
    ) -> list[Record]:
        """Newest first. `member_from` is a member's newest record; each links to the one before."""
        wanted = _IN_SPAN + " AND decided" * only_decisions + f" AND {_TYPE} != 'stall'" * (not stalls)
        if member_from is None:
            wanted += " AND team = :team" * (span.team is not None)  # In the form that the index serves.
            sql = f"SELECT seq, received, body FROM records WHERE {wanted} ORDER BY seq DESC LIMIT :limit"
        else:
            sql = f"{_CHAIN} WHERE {wanted} LIMIT :limit"
        return list(self._records(sql, span, limit=limit, last=member_from))

    def of_kinds(self, span: Span, kinds: Collection[str], *, backwards: bool = False) -> Iterator[Record]:
        sql = f"SELECT seq, received, body FROM records WHERE {_IN_SPAN} AND {_OF_KINDS} ORDER BY seq"
        return self._records(sql + " DESC" * backwards, span, kinds=json.dumps(list(kinds)))

    def usage(self, span: Span) -> Iterator[tuple[str, str, Spend]]:
        """What was spent, by team's key and member's name."""
        for team, member, *tokens, cost, estimated, unpriced in self._db.execute(_USAGE, span._asdict()):
            fresh, output, read, written = map(int, tokens)
            yield team, member, Spend(fresh, output, read, written, cost, bool(estimated), bool(unpriced))

    def callers(self, span: Span) -> Iterator[str]:
        """The member of each tool call that did more than send a message."""
        return (member for (member,) in self._db.execute(_CALLERS, span._asdict()))

    def _received(self, seq: int) -> float:
        sql = "SELECT received FROM records WHERE seq >= ? ORDER BY seq LIMIT 1"
        return float(self._db.execute(sql, (seq,)).fetchone()[0])

    def _records(self, sql: str, span: Span, **more: object) -> Iterator[Record]:
        """In the form that `/v1/journal` gives."""
        for seq, received, body in self._db.execute(sql, span._asdict() | more):
            yield {"at": received} | from_json(body) | {"seq": seq, "received": received}


async def look_back(path: Path, look: Callable[[History], T]) -> T:
    """Call `look` with the journal as it is committed now."""

    def run() -> T:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            db.execute("BEGIN")  # So that pruning takes nothing away between two queries.
            return look(History(db))

    try:
        return await anyio.to_thread.run_sync(run)
    except sqlite3.Error as error:
        raise Unavailable(f"the journal cannot be read: {error}") from error
