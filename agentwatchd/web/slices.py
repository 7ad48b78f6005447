"""Long views, made a slice at a time, so that no hook waits for one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import anyio

from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.world import World
from agentwatchd.journal.engine import Engine

S = TypeVar("S", bound=Member | Team)
T = TypeVar("T")
SLICE = 100  # A waiting hook takes one of its several steps after each.


def with_members(teams: Iterable[Team]) -> list[Member | Team]:
    """Each team, followed by its members."""
    subjects: list[Member | Team] = []
    for team in teams:
        subjects += (team, *team.members.values())
    return subjects


async def in_slices(engine: Engine, subjects: Sequence[S], show: Callable[[S, float], T]) -> list[T]:
    """What `show` gives for each, given the time. A member that is forgotten meanwhile is left out."""

    def some(start: int, _world: World, now: float) -> list[T]:
        return [show(each, now) for each in subjects[start : start + SLICE] if _is_known(each)]

    shown = []
    for start in range(0, len(subjects), SLICE):
        shown += await engine.read(partial(some, start))
        await anyio.lowlevel.checkpoint()
    return shown


def _is_known(subject: Member | Team) -> bool:
    return isinstance(subject, Team) or subject.key in subject.team.members
