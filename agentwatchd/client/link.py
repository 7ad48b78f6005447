"""The connection to the daemon: events queue up and go in order, and streams reconnect."""

import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import anyio
import httpx2
from pydantic_core import from_json, to_json

from agentwatchd.core.model.events import Event
from agentwatchd.errors import UserError

log = logging.getLogger("agentwatchd.client")

PATIENCE = 0.5  # How long a verdict is waited for.
BACKLOG, BATCH = 10_000, 200
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
Token = Callable[[], str]  # Read when needed: the daemon may not have made it yet.


class Halted(Exception):
    """The session's circuit breaker is open. Stop, and do not retry."""


class Link:
    def __init__(self, url: str, token: Token) -> None:
        self.http = httpx2.AsyncClient(base_url=url, timeout=httpx2.Timeout(5), trust_env=False)
        self._token = token
        self._backlog: deque[Event] = deque()
        self._queued, self._flushed = anyio.Event(), anyio.Event()
        self._answering = True
        self._halt: str | None = None

    def send(self, event: Event) -> None:
        if len(self._backlog) >= BACKLOG:
            del self._backlog[BATCH]  # The oldest that cannot be in flight.
        if self._flushed.is_set():
            self._flushed = anyio.Event()
        self._backlog.append(event)
        self._queued.set()

    async def verdict(self) -> str | None:
        """The reason for a halt, once the daemon has answered for all that was sent."""
        await anyio.lowlevel.checkpoint()
        if self._backlog and self._answering:
            with anyio.move_on_after(PATIENCE) as patience:
                await self._flushed.wait()
            self._answering &= not patience.cancelled_caught
        return self._halt if self._answering else None

    async def run(self) -> None:
        pause = FIRST_PAUSE
        while True:
            await self._queued.wait()
            batch = list(islice(self._backlog, BATCH))
            self._answering = await self._store(batch)
            for _ in batch if self._answering else ():
                self._backlog.popleft()
            if not self._backlog:
                self._queued = anyio.Event()
            if not (self._backlog and self._answering):
                self._flushed.set()
            if self._answering:
                pause = FIRST_PAUSE
            else:
                await anyio.sleep(pause)
                pause = min(pause * 2, LONGEST_PAUSE)
                self._flushed = anyio.Event()

    async def _store(self, batch: list[Event]) -> bool:
        """False if it is worth trying again. Every event has an id, so that is safe."""
        reply = await self.post("/v1/events", to_json(batch, exclude_none=True))
        if reply is None or reply.status_code == 429 or reply.is_server_error:
            return False
        self._halt = None
        if reply.is_success:
            with suppress(ValueError, LookupError, TypeError):
                self._halt = reply.json()["halt"][0]["reason"]
        else:
            log.warning("agentwatchd refused %d events: %s", len(batch), reply.text[:200])
        return True

    async def post(self, path: str, body: bytes) -> httpx2.Response | None:
        with suppress(httpx2.HTTPError, UserError):
            return await self.http.post(path, content=body, headers=_bearer(self._token))
        return None

    async def keep_trying(self, path: str, token: Token) -> Any:
        while True:
            with suppress(httpx2.HTTPError, UserError):
                return _checked(await self.http.get(path, headers=_bearer(token))).json()
            await anyio.sleep(LONGEST_PAUSE)

    async def follow(
        self, path: str, query: Callable[[], dict[str, Any]], token: Token
    ) -> AsyncIterator[Any]:
        """A stream's frames, across reconnects. `query` is asked anew each time."""
        pause, timeout = FIRST_PAUSE, httpx2.Timeout(5, read=None)
        while True:
            with suppress(httpx2.HTTPError, UserError):
                async with self.http.sse(
                    path, params=query(), headers=_bearer(token), timeout=timeout
                ) as source:
                    _checked(source.response)
                    async for frame in source:
                        pause = FIRST_PAUSE
                        if frame.data:
                            yield from_json(frame.data)
            await anyio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)


def _bearer(token: Token) -> dict[str, str]:
    return {"Authorization": f"Bearer {token()}"}


def _checked(reply: httpx2.Response) -> httpx2.Response:
    if reply.status_code in (401, 403):  # A mistake in the set-up, which waiting will not mend.
        raise PermissionError(f"agentwatchd refused the token for {reply.url.path}")
    return reply.raise_for_status()
