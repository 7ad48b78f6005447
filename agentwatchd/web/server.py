"""The daemon behind its sockets, until a signal stops it."""

import faulthandler
import os
import resource
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import anyio
import structlog
import uvicorn
from starlette.requests import Request
from starlette.types import ASGIApp

from agentwatchd import __version__
from agentwatchd.daemon import logs
from agentwatchd.daemon.collecting import shorten_collections
from agentwatchd.daemon.lifecycle import Daemon, running
from agentwatchd.daemon.reloading import reload
from agentwatchd.daemon.systemd import ServiceManager
from agentwatchd.errors import UserError
from agentwatchd.journal.schema import exclusive
from agentwatchd.settings import Settings
from agentwatchd.settings.values import split_address
from agentwatchd.web import probes
from agentwatchd.web.app import ENDPOINTS, App
from agentwatchd.web.http import SLOW_READER, Endpoint, with_payload_read
from agentwatchd.web.mcp.server import make_manager
from agentwatchd.web.protocol import BoundedProtocol

log = structlog.get_logger()

OPEN_FILES = 10_000
_HAD_TERMINAL = os.isatty(2)


class _Server(uvicorn.Server):
    """uvicorn without its ten wake-ups a second, and without its own signal handling."""

    def __init__(self, app: ASGIApp, stopping: anyio.Event) -> None:
        config = uvicorn.Config(
            app,
            http=BoundedProtocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._stopping = stopping

    async def main_loop(self) -> None:
        await self._stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def _listen(address: str) -> socket.socket:
    host, port = split_address(address)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(f"cannot listen on {address}: {error.strerror}") from None
    if sys.platform == "linux":  # Closing a connection waits for its reader, who may have stopped for good.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(SLOW_READER * 1000))
    return listener


def serve(settings: Settings, config: Path | None = None) -> None:
    """`config` is the file that was named on the command line, which SIGHUP reads again."""
    logs.configure(settings.log_level)
    _allow_many_files()
    faulthandler.enable()  # The watchdog's SIGABRT then shows where each thread was stuck.
    with exclusive(settings.state_dir), ExitStack() as stack:
        addresses = filter(None, (settings.listen, settings.metrics_listen))
        sockets = [stack.enter_context(_listen(address)) for address in addresses]
        try:
            anyio.run(_serve, settings, config, sockets, backend_options={"use_uvloop": True})
        except ExceptionGroup as group:
            raise _only_cause(group) from None


def _allow_many_files() -> None:
    """Each watched process and each connection takes one, and macOS allows only 256 at first."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(OPEN_FILES, hard), hard)
            )


def _only_cause(group: ExceptionGroup[Exception]) -> Exception:
    """Task groups wrap whatever passes through them, but a `UserError` is to be shown as one line."""
    cause: Exception = group
    while isinstance(cause, ExceptionGroup):
        cause = cause.exceptions[0]
    return cause if isinstance(cause, UserError) else group


async def _serve(settings: Settings, config: Path | None, sockets: list[socket.socket]) -> None:
    manager = ServiceManager.from_environment()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with running(settings) as daemon:
            mcp = make_manager(daemon)

            async def post_mcp(_daemon: Daemon, request: Request) -> ASGIApp:
                return await with_payload_read(mcp.handle_request, request)

            apps = (
                App(daemon, [*ENDPOINTS, Endpoint("POST", "/mcp", "host", post_mcp)]),
                App(daemon, probes.ENDPOINTS),
            )
            async with mcp.run(), anyio.create_task_group() as servers:
                for app, listener in zip(apps, sockets, strict=False):
                    servers.start_soon(_Server(app, daemon.stopping).serve, [listener])
                shorten_collections(daemon.engine)
                log.info("ready", version=__version__, url=settings.url, state_dir=str(settings.state_dir))
                manager.ready(f"Serving {settings.url}")
                await _until_told_to_stop(daemon, manager, config, signals)
                manager.stopping()
                await daemon.stop()
    log.info("stopped")


async def _until_told_to_stop(
    daemon: Daemon, manager: ServiceManager, config: Path | None, signals: AsyncIterator[signal.Signals]
) -> None:
    one_reload = anyio.Lock()

    async def reload_and_tell() -> None:
        async with one_reload:
            manager.reloading()
            manager.ready(f"Serving {daemon.engine.settings.url}; {await reload(daemon, config)}")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(manager.feed_watchdog, daemon.engine)
        async for received in signals:
            # SIGHUP also comes when the terminal closes, and then it means what it says.
            if received != signal.SIGHUP or (_HAD_TERMINAL and not os.isatty(2)):
                log.info("stopping", signal=received.name)
                break
            tasks.start_soon(reload_and_tell)
        tasks.cancel_scope.cancel()
