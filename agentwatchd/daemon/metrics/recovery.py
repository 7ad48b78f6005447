"""How long a nudged member stood still: from when it went quiet with work left to its next sign of work."""

from typing import NamedTuple

from agentwatchd.core.model import decisions as de
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Member
from agentwatchd.core.world import World
from agentwatchd.daemon.metrics.series import SHADOW, Shelf
from agentwatchd.journal.engine import Round

_BUCKETS = (1, 5, 15, 30, 60, 90, 100, 120, 180, 300, 420, 600, 900, 1800, 3600, 4 * 3600, 12 * 3600)
_OF_A_TURN = frozenset({ev.TurnStarted, ev.Step, ev.ToolStarted, ev.TurnSettled})
_Key = tuple[str, str]


class _Stall(NamedTuple):
    since: float
    shadow: bool


def _was_emptied(member: Member, stall: _Stall) -> bool:
    """One that is resumed after an error may have had no agenda all along."""
    return not member.agenda.size and member.agenda_changed_at > stall.since


class Recovery:
    def __init__(self, shelf: Shelf) -> None:
        self._stalls: dict[_Key, _Stall] = {}
        self._seconds = shelf.histogram(
            "recovery_seconds", "From a nudged member's stall to its recovery", _BUCKETS, shadow=SHADOW
        )

    def follow(self, done: Round) -> None:
        tx, stalls = done.transaction, self._stalls
        if stalls and any(type(decision) is de.Woke for decision in tx.decisions):
            stalls.clear()  # Nobody watched for a while, so their lengths are unknown.
        for event, member in tx.events if stalls else ():
            if member and type(event) in _OF_A_TURN and (member.team.key, member.key) in stalls:
                self._check(member, tx.now)
        for decision in tx.decisions:
            if isinstance(decision, de.Nudge | de.Accept):
                if (member := tx.world.member(decision.team, decision.member)) is None:
                    continue
                if isinstance(decision, de.Accept):
                    self._end(member, decision.at)
                elif not member.busy:
                    since = min(max(member.idle_since, member.unsynced_since), decision.at)
                    stalls[member.team.key, member.key] = _Stall(since, decision.shadow)
        if stalls and any(type(decision) is de.Forget for decision in tx.decisions):
            self.sweep(tx.world)

    def sweep(self, world: World) -> None:
        """End the stalls whose work is gone. A task's event does not say whose agenda it emptied."""
        for key in list(self._stalls):
            team = world.teams.get(key[0])
            member = team.members.get(key[1]) if team else None
            if member is None or not member.active:
                del self._stalls[key]
            elif _was_emptied(member, self._stalls[key]):
                self._end(member, member.agenda_changed_at)

    def _check(self, member: Member, now: float) -> None:
        if not member.episode.spent and not member.episode.tried:  # A late or repeated event ends no episode.
            self._end(member, now)

    def _end(self, member: Member, at: float) -> None:
        if stall := self._stalls.pop((member.team.key, member.key), None):
            at = min(at, member.agenda_changed_at) if _was_emptied(member, stall) else at
            self._seconds[SHADOW[stall.shadow],].observe(max(at - stall.since, 0))
