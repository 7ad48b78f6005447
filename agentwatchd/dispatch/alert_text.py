"""One message for any number of alerts: who, what, since when, and the command that deals with it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from agentwatchd.core.model.names import printable
from agentwatchd.core.present.attention import command_for, what_happened
from agentwatchd.core.present.explain import news_in_words
from agentwatchd.core.present.words import full_name
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.jobs import NEWS
from agentwatchd.dispatch.notifiers import AlertText
from agentwatchd.journal.alerts import Alert

MOST_NAMES = 50
# What Slack and Discord would turn into a ping or a link.
_MENTION = re.compile(r"<(?=[!@#&]|\w+:)|@(?=everyone|here|channel)")


def compose(alerts: Sequence[Alert]) -> AlertText:
    if alerts[0].trouble:
        return _troubles(alerts)
    groups: dict[tuple[bool, str, str], list[Alert]] = defaultdict(list)
    for alert in alerts:
        if alert.news:
            what = news_in_words(alert.news)
        else:
            what = what_happened(alert.reason, alert.detail, alert.snags, alert.evidence)
        groups[not (alert.is_open or alert.news), alert.reason, what].append(alert)
    body = "\n\n".join(_passage(what, group) for (_, _, what), group in sorted(groups.items()))
    still_open = [alert for alert in alerts if alert.is_open or alert.news]
    headline = still_open or alerts
    names, reasons = {_name(alert) for alert in headline}, sorted({alert.reason for alert in headline})
    who = next(iter(names)) if len(names) == 1 else f"{len(names)} members"
    title = f"agentwatchd: {'' if still_open else 'resolved: '}{who}: {', '.join(reasons)}"
    return AlertText(
        _defuse(title),
        _defuse(body),
        resolved=all(each.news and NEWS[each.reason].good for each in still_open),
    )


def _troubles(alerts: Sequence[Alert]) -> AlertText:
    is_over = not any(alert.is_open for alert in alerts)
    body = "\n\n".join(f"{'' if alert.is_open else 'This is over: '}{alert.trouble}" for alert in alerts)
    title = (
        "agentwatchd: the daemon's trouble is over" if is_over else "agentwatchd: the daemon is in trouble"
    )
    return AlertText(title, _defuse(body), resolved=is_over)


def _passage(what: str, group: list[Alert]) -> str:
    first = group[0]
    names = [_name(alert) + (f" ({alert.untold} times)" if alert.untold > 1 else "") for alert in group]
    who = ", ".join(names[:MOST_NAMES]) + (
        f" and {len(names) - MOST_NAMES} more" if names[MOST_NAMES:] else ""
    )
    if first.news:
        return f"{who}\n{what}."
    since = (
        datetime.fromtimestamp(min(alert.since for alert in group))
        .astimezone()
        .strftime("%Y-%m-%d %H:%M:%S %Z")
    )
    lines = [f"{'' if first.is_open else 'Resolved: '}{who}", f"{what} ({first.reason}, since {since})."]
    if first.is_open:
        wording = ESCALATIONS[first.reason]
        command = command_for(wording.command, first.team, first.member)
        lines.append(f"{wording.remedy}: {command}" + (" (and likewise for the others)" if names[1:] else ""))
    return "\n".join(lines)


def _name(alert: Alert) -> str:
    return printable(full_name(alert.team, alert.member))


def _defuse(text: str) -> str:
    return _MENTION.sub("\\g<0>\u200b", text)
