"""The two ways to an OpenCode process: its HTTP server, or the plugin inside it. Both carry the same API."""

import re
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

import anyio
import httpx2
from pydantic import BaseModel, TypeAdapter, ValidationError

from agentwatchd.core.model.names import Name
from agentwatchd.dispatch.stream import Subscriber
from agentwatchd.hosts.opencode import wire
from agentwatchd.hosts.opencode.spec import OpenCodeSettings
from agentwatchd.hosts.opencode.translate import ACTIVITY_EVERY, Mode
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.origin import HookOrigin, seat_named
from agentwatchd.settings.files import read_text

T = TypeVar("T")

PATIENCE = 30.0  # For one request. The first for a directory starts OpenCode's services there.
SILENCE = 35.0  # The server sends a heartbeat every 10 s.
FIRST_ANSWER = 5.0  # A starting server listens before it has a handler, and never answers what came between.


class Refused(Exception):
    """OpenCode answered, but with an error or with something else than was asked for."""

    def __init__(self, status: int) -> None:
        super().__init__(f"OpenCode answered {status}" if status else "OpenCode's answer is not understood")
        self.status = status


class Link:
    """Raises `OSError`, `Refused` or `NotSent`, and none of them quotes what OpenCode said."""

    mode: Mode = "server"
    origin = HookOrigin()

    async def _exchange(self, method: str, path: str, query: Json, body: Json | None) -> tuple[int, Any]:
        raise NotImplementedError

    async def _request(self, method: str, path: str, query: Json, body: Json | None = None) -> Any:
        with anyio.fail_after(PATIENCE):
            status, content = await self._exchange(method, path, query, body)
        if status >= 300:
            raise Refused(status)
        return content

    async def get(self, shape: TypeAdapter[T], path: str, **query: object) -> T:
        try:
            return shape.validate_python(await self._request("GET", path, query))
        except ValidationError:
            raise Refused(0) from None

    async def post(self, path: str, body: Json | None = None, **query: object) -> None:
        await self._request("POST", path, query, body)


class Greeting(BaseModel):
    """What a plugin says of itself."""

    directory: str
    argv: list[str]
    run: Name | None = None
    member: str = ""
    pane: str | None = None
    mcp_is_settled: bool = False  # Our server was switched on once, or off in the settings.
    idle_for: dict[wire.SessionId, float] = {}  # The sessions that have worked in its process.


class _Answer(BaseModel):
    status: int
    body: Any = None


class PluginLink(Link):
    def __init__(self, plugin: Subscriber, greeting: Greeting) -> None:
        self._plugin, self.greeting = plugin, greeting
        self.mode = mode_of(greeting.argv)
        run = greeting.run if self.mode == "headless" else None
        pane = None if self.mode == "server" else greeting.pane
        self.origin = HookOrigin(pane=pane, run=run, wanted=seat_named(greeting.member))

    async def tell(self, kind: str, **fields: object) -> Any:
        return await tell(self._plugin, kind, **fields)

    async def shown(self) -> str | None:
        """The session on a terminal's screen, or "" for none. None where it does not say."""
        with anyio.fail_after(PATIENCE):
            session = await self.tell("screen") if self.mode == "terminal" else None
        return session if isinstance(session, str) else None

    async def _exchange(self, method: str, path: str, query: Json, body: Json | None) -> tuple[int, Any]:
        result = await self.tell("request", method=method, url=path, query=query, body=body)
        try:
            answer = _Answer.model_validate(result)
        except ValidationError:
            raise Refused(0) from None
        return answer.status, answer.body


async def tell(plugin: Subscriber, kind: str, **fields: object) -> Any:
    ack = await plugin.call(kind, f"opencode-{secrets.token_hex(8)}", fields)
    if ack.outcome != "delivered":
        raise ConnectionError("the plugin could not reach OpenCode")
    return ack.result


def mode_of(argv: list[str]) -> Mode:
    """What is neither the terminal app nor a server may be a script's, so it is not woken."""
    if len(argv) > 1 and "tui/worker" in argv[1]:
        return "terminal"
    command = next((word for word in argv[2:] if word in ("run", "serve", "web")), None)
    return "server" if command in ("serve", "web") else "headless"


class ServerLink(Link):
    def __init__(self, client: httpx2.AsyncClient) -> None:
        self._client = client

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: OpenCodeSettings) -> AsyncIterator["ServerLink"]:
        file = settings.password_file
        auth = (settings.username, read_text(file).strip("\r\n")) if file else None
        url, timeout = settings.url or "", httpx2.Timeout(SILENCE, connect=5)
        try:
            async with httpx2.AsyncClient(
                base_url=url, auth=auth, timeout=timeout, trust_env=False
            ) as client:
                yield cls(client)
        except httpx2.HTTPError as error:
            raise ConnectionError(type(error).__name__) from None

    async def _exchange(self, method: str, path: str, query: Json, body: Json | None) -> tuple[int, Any]:
        try:
            reply = await self._client.request(method, path, params=query, json=body)
            return reply.status_code, wire.loads(reply.content) if reply.status_code == 200 else None
        except (httpx2.HTTPError, RuntimeError) as error:  # The latter once the client is closed.
            raise ConnectionError(type(error).__name__) from None
        except ValueError:
            raise Refused(0) from None

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[bytes]]:
        with anyio.fail_after(FIRST_ANSWER):
            reply = await self._client.send(self._client.build_request("GET", "/global/event"), stream=True)
        async with aclosing(reply):
            if not reply.is_success:
                raise Refused(reply.status_code)
            yield reply.aiter_bytes()


_HEAD = re.compile(rb'"type":"([^"]+)"(?:,"properties":\{"sessionID":"([^"]+)")?')
_IGNORED = tuple(kind.encode() for kind in wire.IGNORED)


class StreamReader:
    """Cuts the server's stream into payloads. Those that say nothing new are dropped unparsed."""

    def __init__(self) -> None:
        self._rest = bytearray()
        self._flowing: set[bytes] = set()  # Sessions with a delta since `_flowing_since`.
        self._flowing_since = 0.0

    def read(self, chunk: bytes, now: float) -> list[object]:
        """A frame that cannot be read is given as None."""
        self._rest += chunk
        if b"\n" not in chunk:
            return []
        *lines, rest = bytes(self._rest).split(b"\n")
        self._rest = bytearray(rest)
        if now - self._flowing_since >= ACTIVITY_EVERY:
            self._flowing, self._flowing_since = set(), now
        return [_payload(line) for line in lines if line.startswith(b"data:") and self._matters(line)]

    def _matters(self, line: bytes) -> bool:
        if not (head := _HEAD.search(line)):
            return True
        if head[1].endswith(b".delta") and head[2] and not head[1].startswith(_IGNORED):
            first = head[2] not in self._flowing
            self._flowing.add(head[2])
            return first
        return not head[1].startswith(_IGNORED)


def _payload(line: bytes) -> object:
    try:
        return wire.loads(line[len("data:") :])["payload"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
