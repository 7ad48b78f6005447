"""Alerts as messages: who, where, what, since when, and the command that deals with it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from agentwatchd.core.model.names import printable
from agentwatchd.core.present.attention import command_for, remedy_for, what_happened
from agentwatchd.core.present.explain import news_in_words
from agentwatchd.core.present.words import full_name
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.dispatch.notifiers import AlertText
from agentwatchd.journal.alerts import Alert

MOST_NAMES = 50  # For one and the same thing. The rest are counted.
LONGEST_TITLE = 100
# What some service would turn into a ping or a link: @all, <!here>, <https://…|x>, [x](y), a bare address.
_LIVE = re.compile(r"@(?=\S)|<(?=[!@#&]|\w+:)|\](?=[(\[:])|:(?=//)|\bwww(?=\.)", re.IGNORECASE)


class Whereabouts(NamedTuple):
    """What the world adds to an alert as it is sent."""

    place: str = ""
    command: str | None = None


class Passage(NamedTuple):
    """Alerts that say the same thing."""

    alerts: Sequence[Alert]
    text: str


def compose(alerts: Sequence[Alert], found: Mapping[str, Whereabouts], room: int) -> list[list[Passage]]:
    """As few messages as hold them all, each of at most `room` bytes unless a single alert needs more."""
    groups: dict[tuple[bool, bool, str], list[Alert]] = defaultdict(list)
    for alert in alerts:
        groups[alert.is_resolved, alert.is_open, _what(alert)].append(alert)
    messages: list[list[Passage]] = []
    left = 0
    for (*_, what), group in sorted(groups.items()):
        for passage in _passages(what, group, found, room):
            if (size := len(passage.text.encode()) + 2) > left:
                messages.append([])
                left = room
            messages[-1].append(passage)
            left -= size
    return messages


def text_of(message: Sequence[Passage]) -> AlertText:
    alerts = [alert for passage in message for alert in passage.alerts]
    current = [alert for alert in alerts if not alert.is_resolved]
    headline = current or alerts
    names = {_name(alert) for alert in headline}
    who = _end_of(names.pop(), 50) if len(names) == 1 else f"{len(names)} agents"
    title = f"agentwatchd: {'' if current else 'Resolved: '}{who}: {_labels(headline)}"
    if len(title) > LONGEST_TITLE:
        title = title[: LONGEST_TITLE - 1] + "…"
    is_good = all(alert.news and NEWS[alert.reason].good for alert in current)
    return AlertText(_defuse(title), "\n\n".join(passage.text for passage in message), is_good)


def refusal_notice(message: Sequence[Passage]) -> AlertText:
    """For a message that a channel will not take. It holds nothing that a user wrote."""
    labels = _labels([alert for passage in message for alert in passage.alerts])
    body = f"This channel refused a message ({labels}). If it does not follow, see: agentwatchd status"
    return AlertText("agentwatchd: an alert was refused", body)


def _passages(
    what: str, group: list[Alert], found: Mapping[str, Whereabouts], room: int
) -> Iterator[Passage]:
    start, named = 0, min(len(group), MOST_NAMES)

    def passage(end: int) -> Passage:
        alerts = group[start : end if end < named else None]
        return Passage(alerts, _defuse(_text(what, alerts, end - start, found)))

    for end in range(1, named + 1):
        if end == named or len(passage(end + 1).text.encode()) > room:
            yield passage(end)
            start = end


def _text(what: str, alerts: Sequence[Alert], named: int, found: Mapping[str, Whereabouts]) -> str:
    first = alerts[0]
    if first.trouble:
        return what if first.is_open else f"This is over: {what}"
    lines = [_who(alert, found.get(alert.id, Whereabouts()).place) for alert in alerts[:named]]
    if unnamed := len(alerts) - named:
        lines.append(f"and {unnamed} more, which `agentwatchd status` lists")
    if first.news:
        return "\n".join([*lines, f"{what}, at {_time(max(each.changed_at for each in alerts))}."])
    lines.append(f"{what}, since {_time(min(each.since for each in alerts))}.")
    if first.is_resolved:
        lines[0], lines[-1] = f"Resolved: {lines[0]}", f"No longer so: {lines[-1]}"
    elif first.is_open:
        row, remedy = ESCALATIONS[first.reason], remedy_for(first.reason, first.detail)
        command = found.get(first.id, Whereabouts()).command or command_for(
            row.command, first.team, first.member
        )
        lines.append(f"{remedy}: {command}" + (" (and likewise for the others)" if alerts[1:] else ""))
    else:
        lines.append("Its session has ended since.")
    return "\n".join(lines)


def _what(alert: Alert) -> str:
    if alert.trouble:
        return alert.trouble
    if alert.news:
        return news_in_words(alert.news)
    if alert.capped_job:
        return f"{news_in_words(alert.capped_job)}, and it has been halted"
    return what_happened(alert.reason, alert.detail, alert.snags, alert.evidence)


def _who(alert: Alert, place: str) -> str:
    return (
        _name(alert)
        + (f" ({alert.untold} times)" if alert.untold > 1 else "")
        + (f", {place}" if place else "")
    )


def _name(alert: Alert) -> str:
    return "the daemon" if alert.trouble else printable(full_name(alert.team, alert.member))


def _end_of(name: str, most: int) -> str:
    return name if len(name) <= most else "…" + name[1 - most :]


def _labels(alerts: Sequence[Alert]) -> str:
    return ", ".join(sorted({_label(alert) for alert in alerts}))


def _label(alert: Alert) -> str:
    if alert.trouble:
        return "In trouble"
    return NEWS[alert.reason].label if alert.news else ESCALATIONS[alert.reason].label


def _time(at: float) -> str:
    return datetime.fromtimestamp(min(max(at, 0), 2**34)).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def _defuse(text: str) -> str:
    """A zero-width space keeps the look and breaks the syntax."""
    return _LIVE.sub("\\g<0>\u200b", text)
