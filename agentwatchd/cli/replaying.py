"""`replay`."""

import os
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO, Annotated

import typer

from agentwatchd.cli.common import (
    ConfigOption,
    JsonOption,
    fail,
    print_json,
    seconds_in,
    warn,
)
from agentwatchd.cli.progress import progress
from agentwatchd.config import load_settings
from agentwatchd.core import replay as rules
from agentwatchd.core.model.decisions import Decision, Escalate, Nudge, Refuse, Stall, Trip
from agentwatchd.core.model.events import Event
from agentwatchd.core.model.names import name_key, printable
from agentwatchd.core.model.parsing import BadEvent, ReplayClock, parse_lines, require_known_host
from agentwatchd.core.model.times import rfc3339
from agentwatchd.core.present.words import counted, full_name
from agentwatchd.hosts.catalog import TRAITS

Shown = Stall | Nudge | Escalate | Trip | Refuse
_NOUNS = {"stall": "stall", "nudge": "nudge", "escalate": "escalation", "trip": "trip", "refuse": "refusal"}


def replay(
    file: Annotated[Path, typer.Argument(help="JSON Lines, or - for standard input.", show_default=False)],
    run_on: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the clock runs on after the last event.")
    ] = "1h",
    host: Annotated[
        str | None,
        typer.Option(help="The lines are this host's hook payloads, each with `at`.", show_default=False),
    ] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Run the rules over a file of events on a virtual clock. Touches no state."""
    settings = load_settings(config)
    seconds = seconds_in("--run-on", run_on)
    try:
        source = nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb")
    except OSError as error:
        fail(f"cannot read {file}: {error.strerror}")
    tally = Counter[str]()

    def show(decisions: Iterable[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, Shown):
                tally[decision.type] += 1
                _print(decision, json)

    with (
        source as stream,
        closing(_SeenIds()) as seen,
        progress("Replaying", os.fstat(stream.fileno()).st_size or None) as advance,
    ):
        try:
            lines = _lines(stream, advance)
            if host is None:
                show(rules.replay(_timed(lines), settings.rulebook(), seconds, seen.is_duplicate))
            else:
                from agentwatchd.cli.replaying_hooks import replay_hooks  # It loads half of the daemon.

                if skipped := replay_hooks(host, lines, settings, seconds, show):
                    warn(f"skipped {counted(skipped, 'line')} that held no hook of {host}'s")
        except BadEvent as error:
            fail(f"{file}: {error}" + "; each line must be one JSON object" * (not error.field))
    if not json and sys.stderr.isatty():
        print(", ".join(counted(tally[kind], noun) for kind, noun in _NOUNS.items()), file=sys.stderr)


def _lines(stream: IO[bytes], advance: Callable[[int], None]) -> Iterator[bytes]:
    while lines := stream.readlines(1 << 16):
        yield from lines
        advance(sum(map(len, lines)))


def _timed(lines: Iterable[bytes]) -> Iterator[tuple[float, Event]]:
    clock = ReplayClock()
    for number, event in parse_lines(lines):
        require_known_host(event, TRAITS, "line", number)
        exported = event.received is not None
        yield clock.reach(event.received if exported else event.at, number, may_lag=exported), event
    if clock.now is None:
        warn("there are no events to replay")


class _SeenIds:
    """In a temporary database, so that memory stays flat however long the file is."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE seen (team, id, PRIMARY KEY (team, id)) WITHOUT ROWID")

    def is_duplicate(self, event: Event) -> bool:
        key = (name_key(event.team), event.id)
        return not self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", key).rowcount

    def close(self) -> None:
        self._db.close()


def _print(decision: Shown, as_json: bool) -> None:
    line: dict[str, object] = {
        "at": rfc3339(decision.at),
        "decision": decision.type,
        "team": decision.team,
        "member": decision.member,
        "reason": decision.reason,
    }
    line |= {name: value for name in ("id", "session", "shadow") if (value := getattr(decision, name, None))}
    if isinstance(decision, Escalate) and decision.snags:
        line["tasks"] = [snag["task"] for snag in decision.snags]
    if as_json:
        print_json(line)
    else:
        who = printable(full_name(decision.team, decision.member))
        print(f"{line['at']}  {decision.type:<8}  {who}  {decision.reason}{' (shadow)' * ('shadow' in line)}")
