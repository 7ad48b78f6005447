"""`audit`."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentwatchd.cli.common import (
    ConfigOption,
    JsonOption,
    fail,
    print_json,
    seconds_in,
    unwind_on_signals,
)
from agentwatchd.cli.progress import progress
from agentwatchd.cli.table import columns, paint, say
from agentwatchd.config import load_settings
from agentwatchd.core.model.spend import Spend
from agentwatchd.core.model.times import HOUR, LONG_AGO, format_duration, rfc3339
from agentwatchd.core.present.words import counted, evidence_in_words, spend_in_words
from agentwatchd.core.rules.activation import ACTIVATIONS
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.trips import TRIPS
from agentwatchd.hosts.catalog import HOSTS

if TYPE_CHECKING:
    from agentwatchd.audit.findings import Action, Finding, Stall
    from agentwatchd.audit.totals import Audit

_KINDS = ("nudge", "halt", "alert")


def audit(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Transcripts, or directories of them. By default, Claude Code's and Codex's own.",
            show_default=False,
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Only this far back, such as 30d.", show_default=False),
    ] = None,
    config: ConfigOption = None,
    json: JsonOption = False,
) -> None:
    """Show what the daemon would have done in your past sessions. Needs no daemon, and changes nothing."""
    from agentwatchd.audit import (
        totals,
        transcripts,
    )  # They load half of the daemon, which `--help` need not.

    settings = load_settings(config).model_copy(update={"mode": "active"})
    start = LONG_AGO if since is None else time.time() - seconds_in("--since", since)
    found = transcripts.find(paths or filter(Path.is_dir, transcripts.own_folders()), start)
    if paths and found.skipped and not found.conversations and since is None:
        hosts = " or ".join(HOSTS[name].title or name for name in transcripts.histories())
        fail(f"found no transcript of {hosts} in {counted(found.skipped, 'file')}")
    unwind_on_signals()
    with progress("Auditing", sum(map(transcripts.size_of, found.conversations))) as advance:
        result = totals.add_up(found, settings, start, advance)
    if json:
        print_json(_as_json(result))
    elif result.sessions:
        _show(result)
    else:
        places = ", ".join(map(str, paths or transcripts.own_folders()))
        say(f"Found no session{f' of the last {since}' if since else ''} in {places}.")
        _show_skipped(result)


def _as_json(result: "Audit") -> dict[str, object]:
    return {
        "sessions": result.sessions,
        "bytes": result.size,
        "unreadable_rows": result.unreadable_rows,
        "skipped_files": result.skipped_files,
        "hours_lost": round(sum(stall.lost for stall in result.stalls) / HOUR, 3),
        "hours_recoverable": round(sum(stall.recoverable for stall in result.stalls) / HOUR, 3),
        "stalls": [_timed(asdict(stall)) | {"seconds_lost": round(stall.lost)} for stall in result.stalls],
        **{
            f"{kind}s": [_timed(asdict(action)) for action in result.actions if action.kind == kind]
            for kind in _KINDS
        },
        "spend": _spend_as_json(result.total_spend),
        "models": [
            {"host": host, "model": model, **_spend_as_json(spend)}
            for (host, model), spend in result.spend.items()
        ],
    }


def _timed(fields: dict[str, object]) -> dict[str, object]:
    """With its times, which are its only floats, in RFC 3339."""
    return {
        name: rfc3339(value)
        if isinstance(value, float)
        else _timed(value)
        if isinstance(value, dict)
        else value
        for name, value in fields.items()
    }


def _spend_as_json(spend: Spend) -> dict[str, object]:
    cost = None if spend.unpriced and not spend.cost else round(spend.cost, 6)
    return asdict(spend) | {"tokens": spend.tokens, "cost": cost}


def _show(result: "Audit") -> None:
    _table(("STALLED", "PROJECT", "SESSION", "IDLE FOR", "WHY"), map(_stall_row, result.stalls))
    _table(("WHEN", "PROJECT", "SESSION", "WOULD", "WHY"), map(_action_row, result.actions))
    _table(
        ("HOST", "MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"),
        (_spend_row(*name, spend) for name, spend in result.spend.items()),
    )
    stalls = result.stalls
    say(f"{counted(result.sessions, 'session')}: {spend_in_words(result.total_spend)}.", "bold")
    if stalls:
        lost, recoverable = sum(each.lost for each in stalls), sum(each.recoverable for each in stalls)
        say(
            f"{counted(len(stalls), 'stall')} lost {lost / HOUR:,.1f} hours, "
            f"{recoverable / HOUR:,.1f} of them after the daemon would have nudged.",
            "bold",
        )
    else:
        say("No stalls.", "bold")
    nudges, halts, alerts = (
        counted(sum(each.kind == kind for each in result.actions), kind) for kind in _KINDS
    )
    say(f"It would have sent {nudges}, {halts} and {alerts}.", "bold")
    _show_skipped(result)


def _show_skipped(result: "Audit") -> None:
    if result.unreadable_rows:
        say(f"Skipped {counted(result.unreadable_rows, 'row')} that could not be read.", "yellow")
    if result.skipped_files:
        say(
            f"Skipped {counted(result.skipped_files, 'file')} with no transcript that could be read.",
            "yellow",
        )


def _table(headings: tuple[str, ...], rows: Iterator[tuple[str, ...]]) -> None:
    heading, *lines = columns([headings, *rows])
    if lines:
        print(paint(heading, "dim"), *lines, "", sep="\n")


def _whereabouts(finding: "Finding") -> tuple[str, str, str]:
    when = datetime.fromtimestamp(max(finding.at, 0)).strftime("%Y-%m-%d %H:%M")
    return when, Path(finding.project or "-").name, f"{finding.host} {finding.session[:13]}"


def _stall_row(stall: "Stall") -> tuple[str, ...]:
    why = (
        f"Provider's error: {stall.cause.replace('_', ' ')}"
        if stall.cause
        else ACTIVATIONS[stall.reason].label
    )
    return (*_whereabouts(stall), "not resumed" if stall.until is None else format_duration(stall.lost), why)


def _action_row(action: "Action") -> tuple[str, ...]:
    why = (ACTIVATIONS if action.kind == "nudge" else TRIPS if action.kind == "halt" else ESCALATIONS)[
        action.reason
    ]
    seen = action.evidence and evidence_in_words(action.evidence)
    return (*_whereabouts(action), action.kind, f"{why.label}: {seen}" if seen else why.label)


def _spend_row(host: str, model: str, spend: Spend) -> tuple[str, ...]:
    counts = (f"{count:,}" for count in (spend.input, spend.output, spend.cache_read, spend.cache_write))
    return host, model or "-", *counts, "no price" if spend.unpriced else f"${spend.cost:,.2f}"
