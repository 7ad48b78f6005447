"""Where alerts wait: the agents' in the journal, and the daemon's own in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from agentwatchd.branches import fill_branches
from agentwatchd.core.model.decisions import Escalate
from agentwatchd.core.present.attention import incidents, remedy_command
from agentwatchd.core.present.places import Place, place_in_words, place_of
from agentwatchd.core.world import World
from agentwatchd.dispatch.alert_text import Whereabouts
from agentwatchd.journal.alerts import Alert, raised
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.transaction import Transaction


class Journalled:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def alerts(self) -> list[Alert]:
        return await self._engine.read(lambda *_: list(self._engine.memory.outbox.alerts.values()))

    async def whereabouts(self, alerts: Sequence[Alert]) -> dict[str, Whereabouts]:
        def look(world: World, _now: float) -> list[tuple[str, Place, str | None]]:
            return [
                (alert.id, place_of(member), remedy_command(alert.reason, member) if alert.is_open else None)
                for alert in alerts
                if (member := world.member(alert.team, alert.member or ""))
            ]

        found = await self._engine.read(look)
        await fill_branches(place for _, place, _ in found)
        return {key: Whereabouts(place_in_words(place), command) for key, place, command in found}

    async def mark_told(self, told: Sequence[Alert]) -> None:
        await self._engine.transact_until_stored(partial(self._record, told))

    async def match_channels(self) -> None:
        await self._engine.transact_until_stored(self._follow_channels)

    def _record(self, told: Sequence[Alert], tx: Transaction) -> None:
        for each in told:
            if alert := tx.outbox.alerts.get(each.id):
                tx.outbox.put_alert(alert.after_telling(each, tx.now))
        self._drop_spent(tx)

    def _follow_channels(self, tx: Transaction) -> None:
        """A new channel gets what is open, and what waited in vain for a channel that is gone."""
        channels, known = self._engine.alert_channels, tx.outbox.alerts
        for escalation in _open_escalations(tx.world) if channels else ():
            for channel in channels:
                alert = raised(known, escalation, channel, channels)
                if not (alert.id in known and known[alert.id].is_open):
                    tx.outbox.put_alert(alert)
        for orphan in [alert for alert in known.values() if alert.channel not in channels]:
            tx.outbox.drop(orphan.id)
            for channel in set(channels) - set(orphan.raised_on) if orphan.untold else ():
                heir = orphan.moved_to(channel, channels)
                if heir.id not in known and not heir.is_open:
                    tx.outbox.put_alert(heir)
        self._drop_spent(tx)

    def _drop_spent(self, tx: Transaction) -> None:
        repeat_after = self._engine.settings.alerts.repeat_after
        for alert in list(tx.outbox.alerts.values()):
            if alert.spent_at(repeat_after) <= tx.now:
                tx.outbox.drop(alert.id)


def _open_escalations(world: World) -> Iterator[Escalate]:
    for team in world.teams.values():
        for member in (None, *team.members.values()) if team.mode != "shadow" else ():
            for reason, incident in incidents(member or team).items():
                if not (incident.dismissed or incident.shadow):
                    yield Escalate(
                        at=incident.raised_at,
                        team=team.name,
                        member=member.name if member else None,
                        reason=reason,
                        since=incident.since,
                        detail=incident.detail,
                        evidence=incident.evidence,
                        snags=incident.snags,
                    )


class Troubles:
    """What is wrong with the daemon itself, which may be that its journal cannot be written."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._open: dict[str, str] = {}
        self._alerts: dict[tuple[str, str], Alert] = {}  # By channel and key.

    def note(self, key: str, text: str | None) -> bool:
        """Whether this began or ended a trouble."""
        if (text is not None) == (key in self._open):
            return False
        if text is None:
            del self._open[key]
        else:
            self._open[key] = text
        self.match_channels()
        return True

    def match_channels(self) -> None:
        now, channels = self._engine.clock.now(), self._engine.alert_channels
        for (channel, key), alert in list(self._alerts.items()):
            if channel not in channels:
                del self._alerts[channel, key]
            elif alert.is_open and key not in self._open:
                self._alerts[channel, key] = replace(alert, is_open=False, changed_at=now)
        for channel in channels:
            for key, text in self._open.items():
                alert = self._alerts.get((channel, key)) or Alert(key, channel, "", None, key, is_open=False)
                if not alert.is_open:
                    # One that is back before its end was told is, to the person, the same trouble.
                    untold = alert.untold + (not alert.told_open)
                    self._alerts[channel, key] = replace(
                        alert, trouble=text, is_open=True, untold=untold, changed_at=now
                    )

    async def alerts(self) -> list[Alert]:
        return list(self._alerts.values())

    async def whereabouts(self, _alerts: Sequence[Alert]) -> dict[str, Whereabouts]:
        return {}

    async def mark_told(self, told: Sequence[Alert]) -> None:
        for each in told:
            if alert := self._alerts.get((each.channel, each.id)):
                self._alerts[each.channel, each.id] = alert.after_telling(each, self._engine.clock.now())


Source = Journalled | Troubles
