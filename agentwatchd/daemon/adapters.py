"""The adapters: loaded when their host is connected or first calls, and kept running."""

import json
from collections import Counter
from dataclasses import dataclass

import anyio
import structlog
from anyio.abc import TaskGroup

from agentwatchd.core.model.events import SessionEnded
from agentwatchd.core.present.views import moment
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.restarts import keep_running
from agentwatchd.dispatch.stream import Subscriber
from agentwatchd.errors import UserError
from agentwatchd.hosts.base import Host, HostContext, Json, McpCall
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.hosts.directory import Directory, sessions_of, who_is
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.transaction import Transaction
from agentwatchd.settings.files import connected_file, read_text

log = structlog.get_logger()


@dataclass
class _Running:
    host: Host
    made_for: object  # Its connection and settings; when they change, it is replaced.
    scopes: set[anyio.CancelScope]  # Of everything that it is doing.


class Hosts:
    def __init__(self, engine: Engine, key: bytes, tasks: TaskGroup) -> None:
        self.directory = Directory(engine)
        self.crashes: Counter[str] = Counter()
        self._engine, self._key, self._tasks = engine, key, tasks
        self._running: dict[str, _Running] = {}
        self._connections: dict[str, Json] = {}
        self._disconnected: set[str] = set()  # A session may go on calling with the settings it started with.

    async def reload(self) -> None:
        """Follow `connect`, `disconnect` and the settings."""
        before, self._connections = self._connections, self._read_connections()
        in_use = await self._engine.read(lambda world, _: {n for n in HOSTS if sessions_of(world, n)})
        for name in HOSTS:
            if name in self._running and self._running[name].made_for != self._basis(name):
                for scope in self._running.pop(name).scopes:
                    scope.cancel()
            if self.is_connected(name):
                self._disconnected.discard(name)
            elif name in before:
                self._disconnected.add(name)
                await self._end_sessions(name)
                continue
            if self.is_connected(name) or name in in_use:
                self.adapter(name)

    def is_connected(self, name: str) -> bool:
        return name in self._connections or HOSTS[name].attaches(self._engine.settings.of_host(name))

    def is_refused(self, name: str) -> bool:
        return name in self._disconnected

    def adapter(self, name: str) -> Host:
        if name not in self._running:
            context = HostContext(self._engine, self.directory, self._connections.get(name), self._key)
            context.known_fields = frozenset(HOSTS[name].known_fields.split())
            host = HOSTS[name].load("adapter").ADAPTER(context)
            scope = anyio.CancelScope()
            self._running[name] = _Running(host, self._basis(name), {scope})
            self._tasks.start_soon(self._run, name, host, scope)
        return self._running[name].host

    async def attend(self, name: str, plugin: Subscriber) -> None:
        """Returns when the adapter is replaced, so that the plugin reconnects to the new one."""
        host = self.adapter(name)
        scopes = self._running[name].scopes
        with anyio.CancelScope() as scope:
            scopes.add(scope)
            try:
                await host.attend(plugin)
            finally:
                scopes.discard(scope)

    def channel(self, target: Target) -> Channel | None:
        """A program that owns the team's board comes before the one that runs the session."""
        hosts = sorted(self._running.items(), key=lambda item: item[0] == target.host)
        return next(filter(None, (running.host.channel(target) for _, running in hosts)), None)

    async def identify(self, call: McpCall) -> str | None:
        for running in list(self._running.values()):
            if session := await running.host.identify(call):
                return session
        return None

    def describe(self) -> dict[str, Json]:
        described: dict[str, Json] = {}
        for name in HOSTS:
            host = self._running[name].host if name in self._running else None
            last_event_at = self.directory.last_event_at.get(name)
            described[name] = {
                "connected": self.is_connected(name),
                "last_event_at": None if last_event_at is None else moment(last_event_at),
                "skipped": host.context.skipped if host else 0,
                "unknown_fields": host.context.unknown_fields if host else 0,
                "crashes": self.crashes[name],
                **(host.details() if host else {}),
            }
        return described

    def _basis(self, name: str) -> object:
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

    async def _end_sessions(self, name: str) -> None:
        def end(tx: Transaction) -> None:
            tx.ingest([SessionEnded(**who_is(member, s.id)) for member, s in sessions_of(tx.world, name)])

        await self._engine.transact(end)

    async def _run(self, name: str, host: Host, scope: anyio.CancelScope) -> None:
        with scope:
            await keep_running(name, host.run, lambda: self.crashes.update([name]))
