"""`status`."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Annotated

import typer

from agentwatchd.cli.api import Api, DaemonDown
from agentwatchd.cli.common import ConfigOption, JsonOption, print_json, unwind_on_signals, warn
from agentwatchd.cli.naming import OneTeamArgument, look_up_team
from agentwatchd.cli.status_table import Json, render
from agentwatchd.cli.table import on_terminal, paint
from agentwatchd.config import load_settings

LOST = "the daemon has stopped; waiting for it to come back"


def status(
    team: OneTeamArgument = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")] = False,
    everything: Annotated[bool, typer.Option("--all", "-a", help="Finished sessions too.")] = False,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Show what needs a person, then each agent's state, next action, spend and place."""
    api = Api(load_settings(config))
    team = None if team is None else look_up_team(api, team)

    def fetch() -> Json:
        return dict(api.get("/v1/teams", team=team, finished=everything or json or team is not None))

    first = fetch()
    if not watch:
        _print(first, json)
    elif on_terminal() and not json:
        _fill_screen(first, _updates(api, fetch, first))
    else:
        _print_each(first, _updates(api, fetch, first), json)


def _print(overview: Json, as_json: bool) -> None:
    if as_json:
        print_json(overview)
    else:
        print("\n".join(render(overview, overview["now"])))


def _updates(api: Api, fetch: Callable[[], Json], overview: Json) -> Iterator[Json | None]:
    """A new overview whenever the last may be out of date, and None when the daemon goes."""
    rest, lost = 0.0, False
    while True:
        try:
            if not lost:
                next(api.stream(overview["last_seq"], _lifetime(overview)), None)
                time.sleep(rest)
            started = time.monotonic()
            overview, lost = fetch(), False
            rest = max(0.2, 10 * (time.monotonic() - started))  # A watcher takes little of the daemon's time.
            yield overview
        except DaemonDown:
            yield None
            lost = True
            api.wait_until_back()


def _lifetime(overview: Json) -> float | None:
    """Holds and leases run out without a record."""
    valid_until = overview["valid_until"]
    return None if valid_until is None else min(max(valid_until - overview["now"], 1), 86400)


def _print_each(first: Json, updates: Iterator[Json | None], as_json: bool) -> None:
    overview: Json | None = first
    last_frame = None
    while True:
        if overview is None:
            warn(LOST)
        elif as_json:
            _print(overview, as_json)
        elif (
            frame := render(overview, first["now"])
        ) != last_frame:  # At one time, so that only news differs.
            last_frame = frame
            _print(overview, as_json)
            print()
        sys.stdout.flush()
        overview = next(updates)


def _fill_screen(overview: Json, updates: Iterator[Json | None]) -> None:
    """The countdowns tick here, without asking the daemon."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, fetched_at, lost = Console(), time.monotonic(), False

    def frame() -> Text:
        lines = render(overview, overview["now"] + time.monotonic() - fetched_at, console.height - 1)
        note = paint(f"Out of date: {LOST}.", "red") if lost else paint("Watching. Ctrl-C ends it.", "dim")
        return Text.from_ansi("\n".join([*lines, note]), no_wrap=True, overflow="ellipsis")

    unwind_on_signals()
    with Live(console=console, get_renderable=frame, screen=True, refresh_per_second=1) as live:
        live.refresh()
        for update in updates:
            lost = update is None
            if update:
                overview, fetched_at = update, time.monotonic()
            live.refresh()
