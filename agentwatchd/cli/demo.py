"""`demo`."""

import shlex
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from agentwatchd.cli.api import Api, Record
from agentwatchd.cli.common import JsonOption, print_json, unwind_on_signals
from agentwatchd.cli.describing import STYLES
from agentwatchd.cli.opening import signed_in_url
from agentwatchd.cli.status_table import render
from agentwatchd.cli.table import Style, command_line, paint, paragraph, say
from agentwatchd.config import load_settings
from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.records import in_words
from agentwatchd.core.present.words import evidence_in_words
from agentwatchd.settings.tokens import operator_token

if TYPE_CHECKING:
    from agentwatchd.demo.show import Ending

_TOLD = {"nudge": "nudges", "escalate": "tells a person about", "trip": "halts"}


def demo(json: JsonOption = False) -> None:
    """Watch a scripted team being supervised, in half a minute. Needs no key and no host."""
    import anyio

    from agentwatchd.demo.scratch import scratch_daemon
    from agentwatchd.demo.show import play

    unwind_on_signals()
    stay = sys.stdout.isatty() and not json
    if not json:
        say("agentwatchd demo: a scripted team", "bold")
        say("The agents are scripts, and no model is called. The daemon and its decisions are real.")
    with scratch_daemon() as config:
        settings = load_settings(config)
        audience = _JsonLines() if json else _Terminal(config, stay)
        token = operator_token(settings)
        try:
            happened = anyio.run(_unless_signalled, lambda: play(settings.url, token, audience, stay=stay))
        except BaseExceptionGroup as group:
            raise _first(group) from None
        except KeyboardInterrupt:
            if not (isinstance(audience, _Terminal) and audience.endings):
                raise
            print()  # This is how it is meant to end.
            happened = all(ending.happened for ending in audience.endings)
    if not happened:
        raise typer.Exit(1)


async def _unless_signalled(work: Callable[[], Awaitable[bool]]) -> bool:
    """In the loop a signal cancels. Raised from its handler, it would land in whichever task was running."""
    import anyio

    async def leave_on_signal() -> None:
        async for number in signals:
            raise typer.Exit(128 + number)

    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(leave_on_signal)
            result = await work()
            tasks.cancel_scope.cancel()
    return result


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


class _JsonLines:
    def scripted(self, member: str, what: str) -> None:
        self.journalled({"type": "scripted", "member": member, "text": what})

    def journalled(self, record: Record) -> None:
        print_json(record)
        sys.stdout.flush()

    def ended(self, endings: list["Ending"]) -> None:
        for ending in endings:
            self.journalled({"type": "story", **ending._asdict()})


class _Terminal:
    def __init__(self, config: Path, stay: bool) -> None:
        self._config, self._stay, self._started = config, stay, time.monotonic()
        self.endings: list[Ending] = []
        self._settings = load_settings(config)
        self._api = Api(self._settings)
        short, usual = (format_duration(each.idle_grace) for each in (self._settings.policy, Policy()))
        say(f"Timers are short: an idle agent is nudged after {short} instead of {usual}.")
        self._link()

    def _link(self) -> None:
        """A new one each time, since a link signs in only once."""
        print(f"\nDashboard: {paint(signed_in_url(self._api, self._settings), 'cyan')}\n", flush=True)

    def scripted(self, member: str, what: str) -> None:
        self._line("script", f"{member} {what}", "")

    def journalled(self, record: Record) -> None:
        if verb := _TOLD.get(record["type"]):
            text = f"{verb} {record['member'] or 'the board'}: {in_words(record)}"
            self._line("daemon", text, STYLES[record["type"]])
        elif record["type"] == "warn":
            self._line(
                "daemon",
                f"warns {record['member']} of repeats: {evidence_in_words(record['evidence'])}",
                "yellow",
            )

    def _line(self, source: str, text: str, style: Style) -> None:
        lead = f"{time.monotonic() - self._started:3.0f}s  {source}  "
        first, *rest = paragraph(text, style, indent=len(lead))
        print(paint(lead, style or "dim") + first.lstrip(), *rest, sep="\n", flush=True)

    def ended(self, endings: list["Ending"]) -> None:
        self.endings = endings
        print(f"\n{command_line('agentwatchd status')}")
        overview = self._api.get("/v1/teams")
        print(*render(overview, overview["now"]), "", sep="\n")
        for ending in endings:
            mark = paint("✓", "green") if ending.happened else paint("✗", "red")
            first, *rest = paragraph(f"{ending.story}: {ending.text}", indent=2)
            print(f"{mark} {first.lstrip()}", *rest, sep="\n")
        if self._stay:
            self._link()
            say("Help dee and eli along from the dashboard, or with the commands above and:")
            print(paint(f"  --config {shlex.quote(str(self._config))}", "cyan"))
            say("Ctrl-C ends the demo and removes its state.")
        print("\nTo supervise your own agents: agentwatchd setup\n", flush=True)
