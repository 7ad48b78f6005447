"""The findings of all conversations, worked out on every core and added up."""

import os
import signal
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing import get_context

from agentwatchd.audit.findings import Action, Findings, Stall
from agentwatchd.audit.playback import Playback
from agentwatchd.audit.transcripts import Conversation, Found, size_of
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.present.spending import total
from agentwatchd.settings import Settings

_BATCH = 4 << 20  # Bytes that are worth sending a worker for.
_MOST_WORKERS = 8


@dataclass
class Audit:
    sessions: int = 0
    size: int = 0
    unreadable_rows: int = 0
    skipped_files: int = 0
    stalls: list[Stall] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    spend: dict[tuple[str, str], Spend] = field(default_factory=dict)  # By host and model, the dearest first.

    @property
    def total_spend(self) -> Spend:
        return total(self.spend.values())


def add_up(found: Found, settings: Settings, since: float, advance: Callable[[int], None]) -> Audit:
    """A resumed or forked session repeats its origin's rows, so what is found twice counts once."""
    audit = Audit(skipped_files=found.skipped)
    stalls: dict[object, Stall] = {}
    actions: dict[object, Action] = {}
    with closing(sqlite3.connect("")) as db:  # A temporary one, so that memory stays flat.
        db.execute(_TABLE)
        for conversation, findings in _play_all(found.conversations, settings, since):
            audit.sessions += findings.is_recent
            audit.size += size_of(conversation)
            audit.unreadable_rows += findings.unreadable_rows
            audit.skipped_files += findings.unreadable_files
            for stall in findings.stalls:
                stalls.setdefault((stall.at, stall.project), stall)
            for action in findings.actions:
                actions.setdefault((action.at, action.project, action.kind, action.reason), action)
            db.executemany(_KEEP_THE_FULLEST, findings.calls)
            advance(size_of(conversation))
        for host, model, *sums, estimated, unpriced in db.execute(_BY_MODEL):
            audit.spend[host, model] = replace(Spend(*sums), estimated=estimated > 0, unpriced=unpriced > 0)
    audit.stalls = sorted(stalls.values(), key=lambda stall: stall.at)
    audit.actions = sorted(actions.values(), key=lambda action: action.at)
    return audit


_TABLE = """
    CREATE TABLE calls (id UNIQUE, host, model, input, output, cache_read, cache_write, cost, estimated)
"""
# A reply's count of output grows while it is streamed.
_KEEP_THE_FULLEST = """
    INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
    SET (input, output, cache_read, cache_write, cost) =
        (excluded.input, excluded.output, excluded.cache_read, excluded.cache_write, excluded.cost)
    WHERE excluded.output > output
"""
_BY_MODEL = """
    SELECT host, model, sum(input), sum(output), sum(cache_read), sum(cache_write),
        total(cost), sum(estimated), sum(cost IS NULL)
    FROM calls WHERE input + output + cache_read + cache_write
    GROUP BY host, model ORDER BY total(cost) DESC, host, model
"""


def _play_all(
    conversations: list[Conversation], settings: Settings, since: float
) -> Iterator[tuple[Conversation, Findings]]:
    play, batches = partial(_play, settings, since, time.time()), list(_batches(conversations))
    workers = min(len(batches), os.cpu_count() or 1, _MOST_WORKERS)
    if workers < 2:
        yield from zip(conversations, play(conversations), strict=True)
        return
    # Ctrl-C reaches the workers too, and only this process should answer it.
    pool = ProcessPoolExecutor(workers, get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_DFL))
    try:
        for batch, findings in zip(batches, pool.map(play, batches), strict=True):
            yield from zip(batch, findings, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(conversations: list[Conversation]) -> Iterator[list[Conversation]]:
    batch, size = [], 0
    for conversation in conversations:
        batch.append(conversation)
        if (size := size + size_of(conversation)) >= _BATCH:
            yield batch
            batch, size = [], 0
    yield from [batch] if batch else ()


def _play(settings: Settings, since: float, now: float, batch: list[Conversation]) -> list[Findings]:
    return [Playback(conversation, settings, since, now).run() for conversation in batch]
