"""What every endpoint shares: its description, bodies in, JSON and event streams out."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import anyio
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentwatchd.core.model.names import whole_characters
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import field_path

M = TypeVar("M", bound=BaseModel)
Access = Literal["open", "host", "operator"]
MIB = 1024 * 1024
SLOW_READER = 10.0  # Seconds that a stream waits for its reader to take one write.
SLOW_SENDER = 10.0  # Seconds in which a large body must arrive, once it has its turn.
MAX_VALUES = 250_000
_large_bodies = anyio.Semaphore(2)


@dataclass(frozen=True)
class Endpoint:
    """The handler's docstring and the three types describe it in the OpenAPI document."""

    method: str
    path: str
    access: Access
    handler: Callable[[Daemon, Request], Awaitable[ASGIApp]]
    query: type[BaseModel] | None = None
    body: Any = None
    reply: Any = None


@dataclass
class Refusal(Exception):
    status: int
    message: str
    details: dict[str, object] = field(default_factory=dict)


def json_reply(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


async def read_body(request: Request, limit: int = 4 * MIB) -> bytes:
    too_large = f"the body is over {limit // MIB} MiB"
    if int(request.headers.get("content-length", 0)) > limit:
        raise Refusal(413, too_large)
    chunks, size = [], 0
    with anyio.CancelScope() as patience:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise Refusal(413, too_large)
            if size > MIB and patience.deadline == math.inf:
                await _wait_for_turn()
                patience.deadline = anyio.current_time() + SLOW_SENDER
            chunks.append(chunk)
    if patience.cancelled_caught:
        raise Refusal(400, f"the body did not arrive within {SLOW_SENDER:.0f} s")
    return whole_characters(b"".join(chunks))


async def _wait_for_turn() -> None:
    """The rest of a large body waits in its socket. The turn lasts as long as the request's task does."""
    task = asyncio.current_task()
    assert task
    await _large_bodies.acquire()
    task.add_done_callback(lambda _task: _large_bodies.release())


async def read_payload(request: Request, limit: int = 4 * MIB) -> bytes:
    """A body of free-form JSON. Once parsed, text takes its own size, but `[{},{},…]` thirty times that."""

    def values_in(json_text: bytes) -> int:
        return sum(map(json_text.count, (b",", b"[", b"{")))

    body = await read_body(request, limit)
    if len(body) <= MAX_VALUES or values_in(body) <= MAX_VALUES:
        return body
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    between_strings = unescaped.split(b'"', 4 * MAX_VALUES)[::2]
    if values_in(b"".join(between_strings)) > MAX_VALUES:
        raise Refusal(413, f"the body holds over {MAX_VALUES:,} JSON values")
    return body


async def with_payload_read(app: ASGIApp, request: Request) -> ASGIApp:
    """Puts an application that reads its own body under the same limits."""
    unread = [{"type": "http.request", "body": await read_payload(request)}]

    async def replay(scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await app(scope, receive_again, send)

    return replay


def parse(model: type[M], source: bytes | dict[str, Any]) -> M:
    try:
        return model.model_validate_json(source or b"{}") if isinstance(source, bytes) else model(**source)
    except ValidationError as error:
        first = error.errors()[0]
        name = field_path(first["loc"])
        raise Refusal(422, f"{name or 'body'}: {first['msg']}", {"field": name}) from None


@dataclass
class EventStream:
    """Server-sent events, until the reader leaves, stops reading, or the daemon stops. Silent when idle."""

    daemon: Daemon
    frames: AsyncGenerator[str]
    beside: Callable[[], Awaitable[object]] = anyio.sleep_forever  # Runs for as long as the stream does.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str, more: bool = True) -> bool:
            with anyio.move_on_after(SLOW_READER) as patience:
                await send({"type": "http.response.body", "body": text.encode(), "more_body": more})
            return not patience.cancelled_caught

        async def pump() -> None:
            async with aclosing(self.frames) as frames:
                async for frame in frames:
                    if not await write(frame):
                        return

        async def reader_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async def end_with(wait: Callable[[], Awaitable[object]]) -> None:
            await wait()
            tasks.cancel_scope.cancel()

        headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await write(": open\n\n")
        async with anyio.create_task_group() as tasks:
            for wait in (pump, reader_leaves, self.daemon.stopping.wait, self.beside):
                tasks.start_soon(end_with, wait)
        with anyio.move_on_after(0.1):
            await write("", more=False)
