"""Times are Unix seconds and durations are seconds, both as floats."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

# Finite, so that they survive JSON.
LONG_AGO = -1e15
FOREVER = 1e15

# A time that is kept in a dataclass. `apply.clock_jumps` moves each with a clock that is set back.
Moment = Annotated[float, "moment"]

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*"
_SPELLED = re.compile(r"(?<![a-z])(?:days?|h(?:ou)?rs?|min(?:ute)?s?|sec(?:ond)?s?)(?![a-z])", re.I)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_1, _YEAR_9999 = -62135596800.0, 253402300799.0


def parse_duration(value: object) -> float:
    """Read `90s`, `1h30m`, `30 min` or a number of seconds."""
    text = _SPELLED.sub(lambda word: word[0][0].lower(), str(value).strip())
    if re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text)
    elif re.fullmatch(f"(?:{_PART})+", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    else:
        raise ValueError(f"{value!r} is not a duration such as 500ms, 90s, 6m, 1h30m or 7d")
    if seconds > 3650 * DAY:
        raise ValueError(f"{value!r} is longer than ten years")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, as in `1h30m`."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    parts: list[str] = []
    rest = float(round(max(seconds, 0)))
    for unit in "dhms":
        count, rest = divmod(rest, _UNITS[unit])
        if count or parts:
            parts.append(f"{count:.0f}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def rfc3339(at: float) -> str:
    moment = _EPOCH + timedelta(seconds=min(max(at, _YEAR_1), _YEAR_9999))
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _parse_rfc3339(text: str) -> float:
    moment = datetime.fromisoformat(text.upper())
    if moment.tzinfo is None:
        raise ValueError("no offset")
    return min(max(moment.timestamp(), _YEAR_1), _YEAR_9999)


_TIMESTAMP = core_schema.union_schema(
    [
        core_schema.float_schema(strict=True, ge=_YEAR_1, le=_YEAR_9999, allow_inf_nan=False),
        core_schema.no_info_after_validator_function(_parse_rfc3339, core_schema.str_schema(strict=True)),
    ],
    mode="left_to_right",
    custom_error_type="timestamp",
    custom_error_message="must be Unix seconds, or an RFC 3339 time with its offset (2027-01-02T09:30:00Z)",
    serialization=core_schema.simple_ser_schema("float"),
)

Timestamp = Annotated[
    float,
    GetPydanticSchema(lambda _source, _handler: _TIMESTAMP),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "number", "minimum": _YEAR_1, "maximum": _YEAR_9999},
                {"type": "string", "format": "date-time"},
            ]
        }
    ),
]
Duration = Annotated[float, BeforeValidator(parse_duration)]
