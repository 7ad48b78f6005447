"""After downtime, a suspension or a change of the wall clock."""

from dataclasses import is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

from agentwatchd.core.apply import turns
from agentwatchd.core.model.decisions import Woke
from agentwatchd.core.model.state import Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment

T = TypeVar("T")


def wake(team: Team, woke: Woke) -> None:
    """Time that nobody watched is no member's silence, and a clock set back takes every timer with it."""
    now, away = woke.at, woke.away
    for member in team.members.values():
        turns.let_attention_lapse(member, now - away)
    if away < 0:
        moved(team, away)
    team.online_since = now
    team.changed_at += max(away, 0) if team.online else 0  # Or a long downtime would have it forgotten.
    for member in team.members.values():
        member.idle_floor = member.watched_since = now
        member.overdue_from += max(away, 0)


def moved(value: T, by: float) -> T:
    """The value with each `Moment` in it moved. What is frozen is copied, and the rest changes in place."""
    result: Any = value
    if isinstance(value, float | int):
        result = value + by if LONG_AGO < value < FOREVER else value
    elif isinstance(value, list):
        value[:] = [moved(each, by) for each in value]
    elif isinstance(value, dict):
        value.update({key: moved(each, by) for key, each in value.items()})
    elif value is not None:
        changes = {name: moved(getattr(value, name), by) for name in _timed_fields(result.__class__)}
        if result.__dataclass_params__.frozen:
            result = replace(result, **changes)
        else:
            for name, changed in changes.items():
                setattr(value, name, changed)
    return result  # type: ignore[no-any-return]  # Each branch keeps the type.


def stored_fields(kind: Any) -> dict[str, Any]:
    """The types of a dataclass's fields, less the `Derived` ones. An event or a decision never moves."""
    hints = get_type_hints(kind, include_extras=True) if isinstance(kind, type) and is_dataclass(kind) else {}
    return {
        name: hint
        for name, hint in hints.items()
        if not any(getattr(mark, "exclude", False) for mark in get_args(hint))
    }


@cache
def _timed_fields(kind: type) -> tuple[str, ...]:
    return tuple(name for name, hint in stored_fields(kind).items() if _holds_moments(hint))


def _holds_moments(hint: Any) -> bool:
    return hint == Moment or any(map(_holds_moments, (*get_args(hint), *stored_fields(hint).values())))
