"""HTTP cheap enough that the load does not become what is measured."""

import asyncio
import json
import time
from contextlib import asynccontextmanager


async def _read_message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
    return head, await reader.readexactly(int(length or 0))


@asynccontextmanager
async def connection(server):
    """Yields `post(body, path)`, on one connection that is kept open."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    headers = (
        f"Host: bench\r\nAuthorization: Bearer {server.token}\r\nContent-Type: application/json".encode()
    )

    async def post(body, path=b"/v1/events"):
        writer.write(
            b"POST %s HTTP/1.1\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (path, headers, len(body), body)
        )
        head, reply = await _read_message(reader)
        assert head.startswith(b"HTTP/1.1 200"), head + reply
        return reply

    try:
        yield post
    finally:
        writer.close()


async def flood(server, shares):
    """Seconds to post each share of bodies on a connection of its own, as fast as they are answered."""

    async def send(share):
        async with connection(server) as post:
            for body in share:
                await post(body)

    started = time.perf_counter()
    await asyncio.gather(*map(send, shares))
    return time.perf_counter() - started


@asynccontextmanager
async def webhook(hanging_team=None):
    """Yields its URL, and the list of (arrival time, nudge) that it fills."""
    arrivals, closing = [], asyncio.Event()

    async def serve(reader, writer):
        try:
            while True:
                nudge = json.loads((await _read_message(reader))[1])
                if nudge["team"] == hanging_team:
                    await closing.wait()
                    return
                arrivals.append((time.time(), nudge))
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", arrivals
    finally:
        closing.set()
        server.close()
