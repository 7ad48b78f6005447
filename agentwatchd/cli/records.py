"""`tail` and `export`."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Annotated

import typer
from rich.cells import cell_len

from agentwatchd.cli.api import Api, DaemonDown, Record
from agentwatchd.cli.common import ConfigOption, JsonOption, json_line, print_json, seconds_in, warn
from agentwatchd.cli.describing import DECISIONS, STYLES, describe
from agentwatchd.cli.naming import OneTeamArgument, OnlyArgument, look_up, look_up_team
from agentwatchd.cli.progress import progress
from agentwatchd.cli.table import paint
from agentwatchd.config import load_settings
from agentwatchd.core.model.names import name_key, printable
from agentwatchd.core.model.times import rfc3339
from agentwatchd.core.present.words import counted, full_name

PAGE = 1000
LOOK_BACK = 100 * PAGE  # How far `tail` searches for its first lines.
_WORTH_TELLING = DECISIONS - {"stall"}  # Most turns have one of those.


def tail(
    name: OnlyArgument = None,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, help="How many earlier records to show.")
    ] = 20,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Show all of that long, such as 12h, instead.")
    ] = None,
    decisions: Annotated[
        bool, typer.Option("--decisions", "-d", help="Leave out the events, and the stall marks.")
    ] = False,
    follow: Annotated[bool, typer.Option("--follow/--no-follow", "-f", help="Go on until Ctrl-C.")] = True,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Follow the journal: events as they arrive, and what is decided."""
    start = None if since is None else time.time() - seconds_in("--since", since)
    api = Api(load_settings(config))
    target = None if name is None else look_up(api, name)
    is_theirs = _concerning(target.team, target.member) if target else _concerning(None)
    last = api.last_seq()

    def wanted(record: Record) -> bool:
        return is_theirs(record) and (not decisions or record["type"] in _WORTH_TELLING)

    if start is None:
        earlier = iter(_latest(api, last, lines, wanted))
    else:
        earlier = filter(wanted, _since(api, start, last, target.team if target else None))
    first = list(islice(earlier, PAGE))
    show = print_json if json else _Printer(first)
    for record in chain(first, earlier):
        show(record)
    sys.stdout.flush()
    for record in filter(wanted, _follow(api, last)) if follow else ():
        show(record)
        sys.stdout.flush()


def _concerning(team_name: str | None, name: str | None = None) -> Callable[[Record], bool]:
    """What is about a whole team, such as a task or a pause, concerns each of its members."""
    if not team_name:
        return lambda _record: True
    team, member = name_key(team_name), name_key(name or "")
    return lambda record: (
        name_key(record["team"]) in (team, "")
        and (not member or name_key(record.get("member") or "") in (member, ""))
    )


def _latest(api: Api, last: int, count: int, wanted: Callable[[Record], bool]) -> list[Record]:
    found: deque[Record] = deque()
    for end in range(last, max(last - max(LOOK_BACK, count), 0), -PAGE):
        page = next(api.records(max(end - PAGE, 0), end), []) if len(found) < count else []
        if not page:
            break
        found.extendleft(filter(wanted, reversed(page)))
    return list(found)[-count:]


def _since(api: Api, start: float, last: int, team: str | None) -> Iterator[Record]:
    before = api.get("/v1/history", to=start, limit=1, stalls=True)["records"]
    return chain.from_iterable(api.records(before[0]["seq"] if before else 0, last, team))


def _follow(api: Api, after: int) -> Iterator[Record]:
    while True:
        try:
            for record in api.stream(after):
                after = record["seq"]
                yield record
        except DaemonDown:
            warn("the daemon has stopped; waiting for it to come back")
            api.wait_until_back()
            warn("the daemon is back")


class _Printer:
    """A line a record, and the date whenever it is not that of the line before."""

    def __init__(self, first: list[Record]) -> None:
        self._day, self._name_width = time.strftime("%Y-%m-%d"), 0
        for record in first:
            self._padded_name(record)

    def _padded_name(self, record: Record) -> str:
        name = printable(full_name(record["team"], record.get("member")))
        self._name_width = min(max(self._name_width, cell_len(name)), 32)
        return name + " " * (self._name_width - cell_len(name))

    def __call__(self, record: Record) -> None:
        day, clock = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record["received"])).split()
        if day != self._day:
            self._day = day
            print(paint(day, "bold"))
        kind = record["type"]
        line = f"{clock}  {self._padded_name(record)}  {kind:<16}  {describe(record)}".rstrip()
        print(paint(line, STYLES.get(kind, "" if kind in DECISIONS else "dim")))


def export(
    team: OneTeamArgument = None,
    config: ConfigOption = None,
    json: Annotated[bool, typer.Option("--json", help="Changes nothing: the output is JSON Lines.")] = False,
) -> None:
    """Write the journal's events to standard output, as a file that `replay` accepts."""
    api = Api(load_settings(config))
    is_theirs, start = _concerning(team and look_up_team(api, team)), api.get("/v1/journal", limit=1)
    last = start["last_seq"]
    after = start["records"][0]["seq"] - 1 if start["records"] else last
    pruned, interruptions = after, 0
    with progress("Exporting", last - after) as advance:
        for page in api.records(after, last):
            if page:  # Pruning may overtake the export.
                pruned += page[-1]["seq"] - after - len(page)
                after = page[-1]["seq"]
            interruptions += sum(record["type"] == "woke" for record in page)
            events = (each for each in page if each["type"] not in DECISIONS and is_theirs(each))
            sys.stdout.write("".join(map(json_line, events)))
            advance(len(page))
    if pruned:
        since = f" from before {rfc3339(start['records'][0]['received'])}" if start["records"] else ""
        warn(
            f"the export lacks {counted(pruned, 'record')}{since} that journal.retention pruned, "
            "so a replay will not know of the tasks and sessions in them"
        )
    if interruptions:
        warn(
            f"the daemon's watch had {counted(interruptions, 'gap')} (a restart, a suspension or a change of "
            "the clock), which a replay will count as the members' silence"
        )
