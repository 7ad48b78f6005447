"""Telling a person. Each channel has its own task, so one that is down delays no other."""

from collections import Counter
from contextlib import suppress
from itertools import product

import anyio
import structlog

from agentwatchd.core.model.times import DAY, FOREVER
from agentwatchd.dispatch.alert_sources import Journalled, Source, Troubles
from agentwatchd.dispatch.alert_text import compose
from agentwatchd.dispatch.notifiers import AlertText, Notifier, notifiers
from agentwatchd.journal.alerts import Alert
from agentwatchd.journal.engine import RETRY_EVERY, Engine, Round, Unavailable
from agentwatchd.journal.outbox import ALERT
from agentwatchd.settings.sections import AlertSettings

log = structlog.get_logger()

LONGEST_BURST = 6  # In group windows: a burst that goes on and on is still told.
TEST = AlertText(
    "agentwatchd: test alert", "This channel works. Nothing needs your attention.", resolved=True
)


class Alerter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.sent: Counter[tuple[str, bool]] = Counter()  # By channel, and whether it worked.
        self._changed = anyio.Event()
        self._scope = anyio.CancelScope()
        self._pending: dict[tuple[str, Source], anyio.Event] = {}  # While draining, by channel.
        self._journalled, self._troubles = Journalled(engine), Troubles(engine)
        self._sources: tuple[Source, ...] = (self._journalled, self._troubles)
        self.use(notifiers(engine.settings.alerts))
        engine.listeners.append(self._notice_changes)

    @property
    def _settings(self) -> AlertSettings:
        return self._engine.settings.alerts

    def use(self, channels: dict[str, Notifier]) -> None:
        self._channels, self._engine.alert_channels = channels, tuple(channels)
        self.failing = dict.fromkeys(channels, False)  # By channel: its last message did not arrive.
        self._troubles.match_channels()
        self._scope.cancel()
        if not channels:
            log.warning("no_alert_channel", hint="escalations reach nobody; set alerts.urls")

    def tell_trouble(self, key: str, text: str | None) -> None:
        """Tell a person of the daemon's own trouble once, and with None, that it is over.

        It needs no journal. `text` is whole sentences, the first of which says what is wrong.
        """
        if self._troubles.note(key, text):
            self._announce()

    async def run(self) -> None:
        while True:
            async with anyio.create_task_group() as tasks:
                self._scope = tasks.cancel_scope
                tasks.start_soon(self._journalled.match_channels)
                for channel, source in product(self._channels.values(), self._sources):
                    tasks.start_soon(self._serve, channel, source)
                await anyio.sleep_forever()

    async def drain(self) -> None:
        """Send what is due without waiting for more, and return once each channel has had its try."""
        self._pending = {lane: anyio.Event() for lane in product(self._channels, self._sources)}
        self._announce()
        for tried in self._pending.values():
            await tried.wait()

    async def test(self) -> dict[str, bool]:
        results = dict.fromkeys(self._channels, False)

        async def try_one(channel: Notifier) -> None:
            with anyio.move_on_after(20):
                results[channel.name] = await self._send(channel, TEST)

        async with anyio.create_task_group() as tasks:
            for channel in self._channels.values():
                tasks.start_soon(try_one, channel)
        return results

    def _notice_changes(self, done: Round) -> None:
        if any(kind == ALERT for _, kind, *_ in done.transaction.changes.entries):
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    def _done_trying(self, channel: str, source: Source) -> None:
        if tried := self._pending.get((channel, source)):
            tried.set()

    async def _serve(self, channel: Notifier, source: Source) -> None:
        failures = 0
        while True:
            try:
                alerts = await self._next_burst(channel.name, source)
                if await self._send(channel, compose(alerts)):
                    failures = 0
                    await source.mark_told(alerts)
                    continue
            except Unavailable:
                await anyio.sleep(RETRY_EVERY)
                continue
            self._done_trying(channel.name, source)
            delivery = self._engine.settings.delivery
            await anyio.sleep(min(delivery.first_retry * 2.0 ** min(failures, 30), delivery.max_retry))
            failures += 1

    async def _next_burst(self, channel: str, source: Source) -> list[Alert]:
        """Whatever is due, once no more has come for a group window."""
        engine, waiting_since = self._engine, FOREVER
        while True:
            changed, settings = self._changed, self._settings
            alerts = await source.alerts()
            now = engine.clock.now()
            times = [(each.due_at(settings.repeat_after), each) for each in alerts if each.channel == channel]
            if due := [(at, alert) for at, alert in times if at <= now]:
                waiting_since = min(waiting_since, now)
                quiet_at = max(at for at, _ in due) + settings.group_window
                wake_at = min(quiet_at, waiting_since + LONGEST_BURST * settings.group_window)
                if wake_at <= now or self._pending:
                    return [alert for _, alert in due]
            else:
                wake_at = min((at for at, _ in times), default=FOREVER)
                self._done_trying(channel, source)
            with anyio.move_on_after(min(wake_at - now, DAY) + 0.001):
                await changed.wait()

    async def _send(self, channel: Notifier, text: AlertText) -> bool:
        worked = False
        with anyio.move_on_after(self._engine.settings.delivery.timeout), suppress(OSError):
            worked = await channel.send(text)
        self.sent[channel.name, worked] += 1
        if channel.name in self.failing:
            self.failing[channel.name] = not worked
        if not worked:
            log.warning("alert_failed", channel=channel.name)
        return worked
