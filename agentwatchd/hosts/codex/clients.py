"""Who is connected to the app-server."""

from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync


async def connections(socket: Path) -> frozenset[bytes]:
    """Linux lists each accepted connection, in state 03, under the listener's path. Elsewhere: none."""

    def read() -> frozenset[bytes]:
        with suppress(OSError):
            rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
            address = [bytes(socket.resolve())]
            return frozenset(row[6] for row in rows if row[7:] == address and row[5] == b"03")
        return frozenset()

    return await run_sync(read)
