"""Start-up and shutdown, in order."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiosqlite
import anyio

from agentwatchd.daemon.adapters import Hosts
from agentwatchd.daemon.ignoring import drop_ignored
from agentwatchd.daemon.logs import log_decisions
from agentwatchd.daemon.metrics import Metrics
from agentwatchd.daemon.routing import Router
from agentwatchd.daemon.troubles import tell_of_troubles
from agentwatchd.dispatch.alerting import Alerter
from agentwatchd.dispatch.pool import Pool
from agentwatchd.dispatch.restarts import keep_running
from agentwatchd.dispatch.stream import Subscribers
from agentwatchd.journal.clock import Clock
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.schema import DATABASE, damaged, prepare, untouched
from agentwatchd.journal.store import Store, open_store
from agentwatchd.journal.transaction import Memory, restore
from agentwatchd.journal.upkeep import keep_tidy
from agentwatchd.settings import Settings
from agentwatchd.settings.tokens import Tokens, load_tokens, signing_key

DRAIN = 5.0  # How long deliveries and alerts under way may hold up a shutdown.


@dataclass
class Daemon:
    engine: Engine
    hosts: Hosts
    subscribers: Subscribers
    router: Router
    pool: Pool
    alerter: Alerter
    metrics: Metrics
    tokens: Tokens
    key: bytes = field(repr=False)
    stopping: anyio.Event = field(default_factory=anyio.Event)

    async def stop(self) -> None:
        """Let deliveries and alerts finish, while the API still takes acknowledgements."""
        with anyio.move_on_after(DRAIN):
            async with anyio.create_task_group() as draining:
                draining.start_soon(self.pool.drain)
                draining.start_soon(self.alerter.drain)
        self.stopping.set()


@asynccontextmanager
async def running(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Daemon]:
    """The caller holds the state directory's lock."""
    tokens, key = load_tokens(settings), signing_key(settings)
    memory = await _restore(settings)
    async with open_store(settings.state_dir / DATABASE) as store:
        engine = Engine(store, memory, settings, clock or Clock())
        alerter = Alerter(engine)
        tell_of_troubles(engine, alerter)
        async with anyio.create_task_group() as writer:
            writer.start_soon(engine.run)
            async with anyio.create_task_group() as tasks:
                hosts, subscribers = Hosts(engine, key, tasks), Subscribers()
                router = Router(engine, hosts, subscribers)
                pool = Pool(engine, router.route)
                metrics = Metrics(engine, hosts, pool, alerter)
                engine.listeners.append(log_decisions)
                if settings.rulebook().ignored:
                    await engine.transact(drop_ignored)
                await hosts.reload()
                tasks.start_soon(keep_running, "deliveries", pool.run)
                tasks.start_soon(keep_running, "alerts", alerter.run)
                tasks.start_soon(keep_running, "upkeep", lambda: keep_tidy(engine))
                yield Daemon(engine, hosts, subscribers, router, pool, alerter, metrics, tokens, key)
                tasks.cancel_scope.cancel()
            engine.stop()


async def _restore(settings: Settings) -> Memory:
    """Before the writer opens the file, since even closing it again would rewrite one that is refused."""
    path = settings.state_dir / DATABASE
    await anyio.to_thread.run_sync(prepare, path)
    try:
        async with aiosqlite.connect(untouched(path), uri=True) as reader:
            return await restore(Store(path, reader, reader), settings.rulebook())
    except sqlite3.Error as error:
        raise damaged(path, error) from None
    except ValueError:  # Its message would quote the record.
        raise damaged(path, "a record is not valid") from None
