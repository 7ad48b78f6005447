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


def session_of(member: str) -> str:
    return f"scripted-{member}"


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
        await self.post("task_updated", task=task)

    async def post(self, kind: str, /, **fields: object) -> Record:
        """Gives the daemon's reply."""
        reply = await self._link.post("/v1/events", to_json({"type": kind, "team": TEAM, **fields}))
        if reply is None or not reply.is_success:
            raise UserError("the demo's daemon stopped taking events")
        return dict(reply.json())

    @asynccontextmanager
    async def actor(self, name: str) -> AsyncIterator["Actor"]:
        """It listens for nudges from the start, as a host does."""
        post, inbox = anyio.create_memory_object_stream[Nudge](10)

        async def listen() -> None:
            async for nudge in client.nudges():
                await post.send(nudge)

        with post, inbox:
            async with (
                Client(TEAM, name, session=session_of(name), url=self._url, token=self._token) as client,
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(listen)
                await self.post("session_started", member=name, session=session_of(name), cwd=f"/demo/{name}")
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
            await self.tell("usage", model="scripted", input=9000, output=400, cost=0.03, estimated=True)

    async def tell(self, kind: str, /, **fields: object) -> Record:
        """Post an event that the client has no method for, and give the reply."""
        return await self.stage.post(kind, member=self.name, session=session_of(self.name), **fields)
