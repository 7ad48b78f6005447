"""Telling a person. Each channel has its own task, so one that is down delays no other."""

from collections import Counter
from itertools import product

import anyio
import structlog

from agentwatchd.core.model.times import DAY, FOREVER
from agentwatchd.dispatch.alert_sources import Journalled, Source, Troubles
from agentwatchd.dispatch.alert_text import Passage, compose, refusal_notice, text_of
from agentwatchd.dispatch.notifiers import AlertText, Notifier, Outcome, notifiers
from agentwatchd.journal.alerts import Alert
from agentwatchd.journal.engine import RETRY_EVERY, Engine, Round, Unavailable
from agentwatchd.journal.outbox import ALERT
from agentwatchd.settings.sections import AlertSettings

log = structlog.get_logger()

TRIES = 3  # Of one message, before the message itself is suspected.
LONGEST_BURST = 6  # In group windows: a burst that goes on and on is still told.
TEST = AlertText(
    "agentwatchd: test alert", "This channel works. Nothing needs your attention.", resolved=True
)


class Alerter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.sent: Counter[tuple[str, bool]] = Counter()  # By channel, and whether it worked.
        self.failing: dict[str, bool] = {}  # By channel: its last message is not known to have arrived.
        self._changed = anyio.Event()
        self._channels_changed = anyio.Event()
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
        self.failing = {name: self.failing.get(name, False) for name in channels}
        self._troubles.match_channels()
        self._channels_changed.set()
        self._announce()  # The windows may have changed too.
        if not channels:
            log.warning(
                "no_alert_channel",
                hint="escalations reach nobody; run `agentwatchd setup`, or set alerts.urls",
            )

    def tell_trouble(self, key: str, text: str | None) -> None:
        """Tell a person of the daemon's own trouble once, and with None, that it is over.

        It needs no journal. `text` is whole sentences, the first of which says what is wrong.
        """
        if self._troubles.note(key, text):
            self._announce()

    async def run(self) -> None:
        """A channel that stays through a reload is not disturbed, or what it is sending would go twice."""
        serving: dict[str, anyio.CancelScope] = {}
        async with anyio.create_task_group() as tasks:
            while True:
                self._channels_changed = anyio.Event()
                for name in serving.keys() - self._channels:
                    serving.pop(name).cancel()
                for name in self._channels.keys() - serving:
                    serving[name] = anyio.CancelScope()
                    tasks.start_soon(self._serve_channel, self._channels[name], serving[name])
                tasks.start_soon(self._journalled.match_channels)
                await self._channels_changed.wait()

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
                results[channel.name] = await self._send(channel, TEST) == "sent"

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

    async def _serve_channel(self, channel: Notifier, scope: anyio.CancelScope) -> None:
        with scope:
            async with anyio.create_task_group() as tasks:
                for source in self._sources:
                    tasks.start_soon(self._serve, channel, source)

    async def _serve(self, channel: Notifier, source: Source) -> None:
        failures = 0
        while True:
            try:
                alerts = await self._next_burst(channel.name, source)
                messages = compose(alerts, await source.whereabouts(alerts), channel.room)
            except Unavailable:
                await anyio.sleep(RETRY_EVERY)
                continue
            for message in messages:
                if not await self._deliver(channel, message, failures):
                    self._done_trying(channel.name, source)
                    delivery = self._engine.settings.delivery
                    await anyio.sleep(
                        min(delivery.first_retry * 2.0 ** min(failures, 30), delivery.max_retry)
                    )
                    failures += 1
                    break
                failures = 0
                await source.mark_told([alert for passage in message for alert in passage.alerts])

    async def _deliver(self, channel: Notifier, message: list[Passage], failures: int) -> bool:
        """Whether the message is done with. Only a channel that takes nothing at all is tried without end."""
        outcome = await self._send(channel, text_of(message))
        if outcome in ("sent", "unanswered"):  # Sending again is how a slow receiver gets it without end.
            return True
        if failures + 1 < TRIES:
            return False
        if await self._send(channel, refusal_notice(message)) == "failed":
            return False
        if outcome == "failed":  # The channel works, so the fault is in the message, and maybe in one part.
            for passage in message:
                await self._send(channel, text_of([passage]))
        return True

    async def _next_burst(self, channel: str, source: Source) -> list[Alert]:
        """Whatever is due, once no more has come for a group window."""
        engine, waiting_since = self._engine, FOREVER
        while True:
            changed, settings = self._changed, self._settings
            alerts = await source.alerts()
            now = engine.clock.now()
            times = [(_due_at(each, settings, now), each) for each in alerts if each.channel == channel]
            if due := [(at, alert) for at, alert in times if at <= now]:
                waiting_since = min(waiting_since, now)
                quiet_at = max(at for at, _ in due) + settings.group_window
                wake_at = min(quiet_at, waiting_since + LONGEST_BURST * settings.group_window)
                if wake_at <= now or self._pending:
                    return [alert for _, alert in due]
            else:
                waiting_since = FOREVER
                wake_at = min((at for at, _ in times), default=FOREVER)
                self._done_trying(channel, source)
            with anyio.move_on_after(min(wake_at - now, DAY) + 0.001):
                await changed.wait()

    async def _send(self, channel: Notifier, text: AlertText) -> Outcome:
        outcome = await channel.send(text, self._engine.settings.delivery.timeout)
        self.sent[channel.name, outcome == "sent"] += 1
        if channel.name in self.failing:
            self.failing[channel.name] = outcome != "sent"
        if outcome != "sent":
            log.warning("alert_failed", channel=channel.name, outcome=outcome)
        return outcome


def _due_at(alert: Alert, settings: AlertSettings, now: float) -> float:
    """A time ahead of now is from before the clock was set back, and holds nothing."""
    due_at = alert.due_at(settings.repeat_after)
    is_ahead = max(alert.changed_at, alert.told_at) > now
    return now - settings.group_window if is_ahead and due_at < FOREVER else due_at
