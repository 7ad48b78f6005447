"""The least that our libraries allow: validate, insert, group-commit. `python -m bench.floor FILE PORT`."""

import asyncio
import sys
from contextlib import asynccontextmanager

import aiosqlite
import uvicorn
from pydantic import BaseModel, ConfigDict, TypeAdapter
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


class Event(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    team: str
    member: str | None = None
    id: str | None = None
    at: float | None = None


EVENTS = TypeAdapter(list[Event] | Event)
SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE records (seq INTEGER PRIMARY KEY, team TEXT, id TEXT, body TEXT);
    CREATE UNIQUE INDEX ids ON records (team, id) WHERE id IS NOT NULL;
"""
queue = asyncio.Queue()


async def write(db):
    while True:
        waiting = [await queue.get()]
        while not queue.empty():
            waiting.append(queue.get_nowait())
        await db.executemany(
            "INSERT INTO records VALUES (NULL, ?, ?, ?)", [r for rows, _ in waiting for r in rows]
        )
        await db.commit()
        for _, stored in waiting:
            stored.set()


async def post_events(request):
    parsed = EVENTS.validate_json(await request.body())
    rows = [
        (each.team, each.id, each.model_dump_json())
        for each in (parsed if type(parsed) is list else [parsed])
    ]
    queue.put_nowait((rows, stored := asyncio.Event()))
    await stored.wait()
    return JSONResponse({"accepted": len(rows), "duplicates": 0, "halt": []})


@asynccontextmanager
async def lifespan(_app):
    async with aiosqlite.connect(sys.argv[1]) as db:
        await db.executescript(SCHEMA)
        writer = asyncio.create_task(write(db))
        yield
        writer.cancel()


if __name__ == "__main__":
    app = Starlette(routes=[Route("/v1/events", post_events, methods=["POST"])], lifespan=lifespan)
    uvicorn.run(
        app, port=int(sys.argv[2]), loop="uvloop", http="httptools", access_log=False, log_level="error"
    )
