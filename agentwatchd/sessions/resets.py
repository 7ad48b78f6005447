"""When a usage limit ends, read from the words of a provider or a host."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from agentwatchd.core.model.times import DAY, HOUR, MINUTE

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0}
_JUST_PASSED = 15 * MINUTE  # Such a time is a late reset's, and not tomorrow's.
_LEAD = r"(?:resets?|try again|retry|available again)"
_AT = re.compile(
    _LEAD + r"(?: at| on)? (?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d{1,2})(?:st|nd|rd|th)?,?"
    r"(?: (?P<year>\d{4}),?)?(?: at)? )?"
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d))?(?:\s?(?P<half>[ap]m))?\b"
    r"(?: \((?P<zone>[\w/+-]{1,40})\)| (?P<utc>UTC|GMT)\b(?![+-]))?",
    re.IGNORECASE,
)
_PART = r"(\d{1,6}(?:\.\d+)?) ?(ms|[dhms])(?!onth)[a-z]*[ ,]*(?:and )?"
_IN = re.compile(rf"{_LEAD} (?:in|after) ((?:{_PART}){{1,4}})", re.IGNORECASE)
_EPOCH = re.compile(r"limit reached\|(\d{10})\b")


def reset_time(text: str, now: float) -> float | None:
    """None if the text names no time, or one that is past. A time without a zone is this machine's."""
    at = None
    if found := _EPOCH.search(text):
        at = float(found[1])
    elif found := _IN.search(text):
        parts = re.findall(_PART, found[1].lower())
        at = now + sum(float(number) * _UNITS.get(unit, 0.001) for number, unit in parts)
    elif (found := _AT.search(text)) and (found["half"] or found["minute"]):
        with suppress(ValueError, KeyError, OSError):  # No such date, or no such zone.
            zone = "UTC" if found["utc"] else found["zone"]
            at = _moment(found, now, ZoneInfo(zone) if zone else None)
    return at if at and at > now else None


def _moment(found: re.Match[str], now: float, zone: tzinfo | None) -> float:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    today = datetime.fromtimestamp(now, zone)
    moment = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if not found["month"]:
        return (moment if moment.timestamp() > now - _JUST_PASSED else moment + timedelta(days=1)).timestamp()
    month = _MONTHS.index(found["month"].lower()) + 1
    year = int(found["year"] or today.year + (month + 6 < today.month))
    return moment.replace(year=year, month=month, day=int(found["day"])).timestamp()
