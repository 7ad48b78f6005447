"""A client of the app-server: JSON-RPC in WebSocket frames on a Unix socket."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from pydantic_core import from_json, to_json
from websockets.asyncio.client import ClientConnection, unix_connect
from websockets.exceptions import WebSocketException

from agentwatchd import __version__
from agentwatchd.sessions.adapter import Json

REPLY_TIMEOUT = 30.0
MAX_FRAME = 256 * 2**20  # Items carry whole images and diffs.
_SILENT = logging.Logger("codex.websocket", logging.CRITICAL + 1)  # At debug level it would log frames.


class Refused(Exception):
    """The server answered with an error. Its text is dropped, as it may quote the user."""


class Gone(Exception):
    """No answer will come."""


@dataclass
class _Pending:
    answered: anyio.Event = field(default_factory=anyio.Event)
    reply: Json | None = None


class Rpc:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = count(1)
        self._pending: dict[int, _Pending] = {}

    async def call(self, method: str, **params: object) -> Any:
        request_id = next(self._ids)
        pending = self._pending[request_id] = _Pending()
        try:
            with anyio.move_on_after(REPLY_TIMEOUT):
                await self._send({"id": request_id, "method": method, "params": params})
                await pending.answered.wait()
        finally:
            del self._pending[request_id]
        if pending.reply is None:
            raise Gone(method)
        if "error" in pending.reply:
            raise Refused(method)
        return pending.reply.get("result")

    async def initialize(self) -> None:
        client = {"name": "agentwatchd", "version": __version__}
        await self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await self._send({"method": "initialized"})

    async def listen(self, notify: Callable[[object], None]) -> None:
        """Raises `Gone` when the connection ends. `notify` also gets what cannot be understood."""
        try:
            while True:
                try:
                    message = from_json(await self._socket.recv(decode=False))
                except ValueError:
                    message = None
                match message:
                    case {"method": _, "id": _}:
                        pass  # A request for the user. Any answer of ours, even an error, would settle it.
                    case {"id": int(request_id)}:
                        if pending := self._pending.get(request_id):
                            pending.reply = message
                            pending.answered.set()
                    case _:
                        notify(message)
        except WebSocketException:
            raise Gone("closed") from None
        finally:
            for pending in self._pending.values():
                pending.answered.set()

    async def _send(self, message: Json) -> None:
        try:
            await self._socket.send(to_json(message), text=True)
        except WebSocketException:
            raise Gone("closed") from None


@asynccontextmanager
async def connect(path: Path) -> AsyncIterator[Rpc]:
    """Raises `OSError` if nothing listens there, and `Gone` if what does makes no sense."""
    try:
        # Codex makes the path a link to a shorter one, as a socket's address must fit in 108 bytes.
        socket = await unix_connect(
            str(await anyio.Path(path).resolve()),
            ping_interval=None,
            compression=None,
            max_size=MAX_FRAME,
            logger=_SILENT,
        )
    except (WebSocketException, TimeoutError):
        raise Gone("handshake") from None
    try:
        yield Rpc(socket)
    finally:
        socket.transport.abort()
