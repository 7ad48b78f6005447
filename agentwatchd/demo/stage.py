"""What the stories act on: the daemon's public API, and nothing else."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from pydantic_core import to_json

from agentwatchd.client import Client, Nudge
from agentwatchd.client.link import Link
from agentwatchd.errors import UserError

TEAM = "scripted-demo"
BEAT = 0.5  # A scripted step takes this long, which is slow enough to read.
Record = dict[str, Any]


class OffScript(Exception):
    """The daemon did not do what the story is about."""


class Stage:
    def __init__(self, url: str, token: str, narrate: Callable[[str, str], None]) -> None:
        self.narrate = narrate
        self._url, self._token = url, token
        self._link = Link(url, lambda: token)
        self._records: list[Record] = []
        self._news = anyio.Condition()

    async def aclose(self) -> None:
        await self._link.http.aclose()

    async def watch(self, show: Callable[[Record], None]) -> None:
        position = {"after": 0}
        async for record in self._link.follow("/v1/journal", lambda: position, lambda: self._token):
            position["after"] = record["seq"]
            show(record)
            async with self._news:
                self._records.append(record)
                self._news.notify_all()

    def records(self, kind: str, member: str) -> list[Record]:
        return [each for each in self._records if (each["type"], each.get("member")) == (kind, member)]

    async def first(self, kind: str, member: str) -> Record:
        async with self._news:
            return (await self._news.wait_for(lambda: self.records(kind, member)))[0]

    async def view(self, member: str) -> Record:
        path = f"/v1/teams/{TEAM}/members/{member}"
        return dict(await self._link.keep_trying(path, lambda: self._token))

    async def put_task(self, task: Record, **changes: object) -> None:
        task.update(changes)
        event = {"type": "task_updated", "team": TEAM, "task": task}
        reply = await self._link.post("/v1/events", to_json(event))
        if reply is None or not reply.is_success:
            raise UserError("the demo's daemon stopped taking events")

    @asynccontextmanager
    async def actor(self, name: str) -> AsyncIterator["Actor"]:
        """It listens for nudges from the start, as a host does."""
        post, inbox = anyio.create_memory_object_stream[Nudge](10)

        async def listen() -> None:
            async for nudge in client.nudges():
                await post.send(nudge)

        with post, inbox:
            async with (
                Client(TEAM, name, session=f"scripted-{name}", url=self._url, token=self._token) as client,
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(listen)
                yield Actor(name, self, client, inbox)
                tasks.cancel_scope.cancel()


@dataclass
class Actor:
    name: str
    stage: Stage
    client: Client
    inbox: MemoryObjectReceiveStream[Nudge]

    def does(self, what: str) -> None:
        self.stage.narrate(self.name, what)

    async def nudged(self) -> Nudge:
        nudge = await self.inbox.receive()
        await anyio.sleep(BEAT)
        return nudge

    async def use(self, *tools: str, seconds: float = BEAT) -> None:
        for tool in tools:
            await self.client.step()
            async with self.client.tool(tool):
                await anyio.sleep(seconds)
