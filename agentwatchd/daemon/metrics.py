"""Prometheus metrics. No label names a team, member, session or task."""

from prometheus_client import CollectorRegistry, Counter, Histogram

from agentwatchd.dispatch.alerting import Alerter
from agentwatchd.dispatch.pool import Pool
from agentwatchd.hosts.registry import Hosts
from agentwatchd.journal.engine import Engine, Round


class Metrics:
    def __init__(self, engine: Engine, hosts: Hosts, pool: Pool, alerter: Alerter) -> None:
        engine.listeners.append(self.count)
        self.registry = registry = CollectorRegistry()
        self._events = Counter("agentwatchd_events", "Events journalled", ["type"], registry=registry)
        self._decisions = Counter(
            "agentwatchd_decisions", "Decisions journalled", ["type"], registry=registry
        )
        self._commit = Histogram("agentwatchd_commit_seconds", "Time to commit a round", registry=registry)

    def count(self, done: Round) -> None:
        for event, _member in done.transaction.events:
            self._events.labels(event.type).inc()
        for decision in done.transaction.decisions:
            self._decisions.labels(decision.type).inc()
        if done.transaction.changes.records:
            self._commit.observe(done.commit_seconds)
