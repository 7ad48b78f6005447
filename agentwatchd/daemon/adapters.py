"""The adapters: loaded when their host is connected or first calls, and kept running."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from agentwatchd.core.present.views import moment
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.restarts import keep_running
from agentwatchd.dispatch.stream import Subscriber
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.journal.engine import Engine
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Adapter, HostContext, Json, McpCall
from agentwatchd.sessions.assignment import Assignment
from agentwatchd.sessions.tracker import Tracker
from agentwatchd.sessions.updates import Report
from agentwatchd.settings.files import connected_file, read_text

log = structlog.get_logger()


@dataclass
class _Running:
    adapter: Adapter
    made_for: object  # Its connection and settings; when they change, it is replaced.
    scopes: set[anyio.CancelScope]  # Of everything that it is doing.


class Hosts:
    def __init__(self, engine: Engine, key: bytes, tasks: TaskGroup) -> None:
        self.crashes: Counter[str] = Counter()
        self._assignment = Assignment()
        self.trackers = {name: Tracker(name, engine, self._assignment, key) for name in HOSTS}
        self._engine, self._key, self._tasks = engine, key, tasks
        self._running: dict[str, _Running] = {}
        self._connections: dict[str, Json] = {}
        self._disconnected: set[str] = set()  # A session may go on calling with the settings it started with.

    async def reload(self) -> None:
        """Follow `connect`, `disconnect` and the settings."""
        self._assignment.configure(self._engine.settings)
        before, self._connections = self._connections, self._read_connections()
        for name, tracker in self.trackers.items():
            if name in self._running and self._running[name].made_for != self._basis(name):
                for scope in self._running.pop(name).scopes:
                    scope.cancel()
            if self.is_connected(name):
                self._disconnected.discard(name)
            elif name in before:
                self._disconnected.add(name)
                await tracker.apply([Report(session.id, [seen.Ended()]) for session in tracker.sessions()])
                continue
            if self.is_connected(name) or tracker.sessions():
                self.adapter(name)

    def is_connected(self, name: str) -> bool:
        return name in self._connections or HOSTS[name].attaches(self._engine.settings.of_host(name))

    def is_refused(self, name: str) -> bool:
        return name in self._disconnected

    def adapter(self, name: str) -> Adapter:
        if name not in self._running:
            spec, (connection, settings) = HOSTS[name], self._basis(name)
            fields = frozenset(spec.known_fields.split())
            context = HostContext(self.trackers[name], connection, settings, fields, self._key)
            adapter, scope = spec.load("adapter").ADAPTER(context), anyio.CancelScope()
            self._running[name] = _Running(adapter, self._basis(name), {scope})
            self._tasks.start_soon(self._run, name, adapter, scope)
        return self._running[name].adapter

    async def attend(self, name: str, plugin: Subscriber) -> None:
        """Returns when the adapter is replaced, so that the plugin reconnects to the new one."""
        adapter = self.adapter(name)
        scopes = self._running[name].scopes
        with anyio.CancelScope() as scope:
            scopes.add(scope)
            try:
                await adapter.attend(plugin)
            finally:
                scopes.discard(scope)

    def channel(self, target: Target) -> Channel | None:
        """Through the host that runs the session."""
        running = self._running.get(target.host or "")
        return running.adapter.channel(target) if running else None

    def board_channel(self, target: Target) -> Channel | None:
        """Through a program that owns the team's board."""
        return next(
            filter(None, (each.adapter.board_channel(target) for each in self._running.values())), None
        )

    async def identify(self, call: McpCall) -> str | None:
        for running in list(self._running.values()):
            if session := await running.adapter.identify(call):
                return session
        return None

    def describe(self) -> dict[str, Json]:
        described: dict[str, Json] = {}
        for name, tracker in self.trackers.items():
            adapter = self._running[name].adapter if name in self._running else None
            described[name] = {
                "connected": self.is_connected(name),
                "last_event_at": None if tracker.last_event_at is None else moment(tracker.last_event_at),
                "skipped": adapter.context.skipped if adapter else 0,
                "unknown_fields": adapter.context.unknown_fields if adapter else 0,
                "crashes": self.crashes[name],
                **(adapter.details() if adapter else {}),
            }
        return described

    def _basis(self, name: str) -> tuple[Json | None, object]:
        return self._connections.get(name), self._engine.settings.of_host(name)

    def _read_connections(self) -> dict[str, Json]:
        connections = {}
        for name in HOSTS:
            if (path := connected_file(self._engine.settings.state_dir, name)).exists():
                try:
                    connections[name] = dict(json.loads(read_text(path)))
                except (UserError, ValueError, TypeError) as error:
                    log.error("connection_unreadable", path=str(path), error=str(error))
        return connections

    async def _run(self, name: str, adapter: Adapter, scope: anyio.CancelScope) -> None:
        with scope:
            async with anyio.create_task_group() as tasks:
                for task in (adapter.watch_processes, adapter.run):
                    tasks.start_soon(keep_running, name, task, partial(self.crashes.update, [name]))
