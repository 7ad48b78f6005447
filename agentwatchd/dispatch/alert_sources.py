"""Where alerts wait: the agents' in the journal, and the daemon's own in memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import anyio

from agentwatchd.journal.alerts import Alert
from agentwatchd.journal.engine import RETRY_EVERY, Engine, Unavailable
from agentwatchd.journal.transaction import Transaction


class Journalled:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def alerts(self) -> list[Alert]:
        return await self._engine.read(lambda *_: list(self._engine.memory.outbox.alerts.values()))

    async def mark_told(self, told: Sequence[Alert]) -> None:
        await self._write(partial(self._record, told))

    async def match_channels(self) -> None:
        await self._write(self._sweep)

    async def _write(self, work: Callable[[Transaction], None]) -> None:
        while True:
            try:
                return await self._engine.transact(work)
            except Unavailable:
                await anyio.sleep(RETRY_EVERY)

    def _record(self, told: Sequence[Alert], tx: Transaction) -> None:
        for each in told:
            if alert := tx.outbox.alerts.get(each.id):
                tx.outbox.put_alert(alert.after_telling(each, tx.now))
        self._sweep(tx)

    def _sweep(self, tx: Transaction) -> None:
        channels, repeat_after = self._engine.alert_channels, self._engine.settings.alerts.repeat_after
        for alert in list(tx.outbox.alerts.values()):
            if alert.channel not in channels or alert.spent_at(repeat_after) <= tx.now:
                tx.outbox.drop(alert.id)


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

    async def mark_told(self, told: Sequence[Alert]) -> None:
        for each in told:
            if alert := self._alerts.get((each.channel, each.id)):
                self._alerts[each.channel, each.id] = alert.after_telling(each, self._engine.clock.now())


Source = Journalled | Troubles
