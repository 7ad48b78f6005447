"""How the daemon's own parts are doing. None of this needs the journal to work."""

import asyncio
from contextlib import suppress
from pathlib import Path

from agentwatchd import __version__
from agentwatchd.daemon.adapters import Hosts
from agentwatchd.daemon.metrics.series import Shelf
from agentwatchd.dispatch.alerting import Alerter
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.journal.engine import Engine

_NAMES = tuple(HOSTS)


class Health:
    def __init__(self, shelf: Shelf, engine: Engine, hosts: Hosts, alerter: Alerter) -> None:
        self._engine, self._hosts, self._alerter = engine, hosts, alerter
        gauge, counter = shelf.gauge, shelf.counter
        gauge("build_info", "Always 1; the label has the version", version=[__version__])[__version__,] = 1
        self._tasks = gauge("asyncio_tasks", "Tasks in the event loop")
        self._up = gauge("journal_up", "1 if the journal can be written and is not stuck")
        self._failures = counter("journal_failures", "Commits that failed")
        self._size = gauge("journal_size_bytes", "The database and its write-ahead log")
        self._channels = gauge("alert_channels", "Channels through which a person can be told")
        self._alerts = counter("alerts", "Attempts to tell a person", outcome=("sent", "failed"))
        self._last_event = gauge(
            "host_last_event_timestamp_seconds", "When the host was last heard; 0 if never", host=_NAMES
        )
        self._by_detail = {
            "connected": gauge("host_connected", "1 if the host is connected", host=_NAMES),
            "feed_up": gauge("host_feed_up", "1 while the adapter follows a live feed", host=_NAMES),
            "feed_failing": gauge("host_feed_failing", "1 while a feed cannot be followed", host=_NAMES),
            "skipped": counter("host_skipped_payloads", "Payloads of an unknown kind", host=_NAMES),
            "unknown_fields": counter("host_unknown_fields", "Payload fields that are new", host=_NAMES),
            "crashes": counter("host_crashes", "Crashes of the host's adapter", host=_NAMES),
        }

    def take(self, *, journal_answers: bool) -> None:
        engine = self._engine
        self._tasks[()] = len(asyncio.all_tasks())
        self._up[()] = journal_answers and engine.healthy
        self._failures[()] = engine.failures
        self._size[()] = 0
        for suffix in ("", "-wal"):
            with suppress(OSError):
                self._size[()] += Path(f"{engine.store.path}{suffix}").stat().st_size
        self._channels[()] = len(engine.alert_channels)
        self._alerts.clear()
        for (_channel, worked), count in self._alerter.sent.items():
            self._alerts["sent" if worked else "failed",] += count
        for host, details in self._hosts.describe().items():
            self._last_event[host,] = self._hosts.trackers[host].last_event_at or 0
            for detail, series in self._by_detail.items():
                series[host,] = details.get(detail) or 0
