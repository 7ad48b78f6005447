"""A large request of events, read and stored in parts, so that others are served in between."""

from collections.abc import Callable, Iterator
from itertools import islice

import anyio

from agentwatchd.core.model.events import Event
from agentwatchd.core.model.parsing import parse_json_in_parts, parse_lines
from agentwatchd.core.world import World
from agentwatchd.errors import UserError
from agentwatchd.journal.engine import Engine, Unavailable
from agentwatchd.journal.transaction import Receipt, Transaction

PART = 128 * 1024  # Bytes. About a thousand events, or 15 ms of work.


class CutShort(Exception):
    """Only the first `stored` events were taken."""

    def __init__(self, cause: Exception, stored: int) -> None:
        super().__init__(f"{cause}; the first {stored} events were stored")
        self.stored = stored


async def read_parts(body: bytes, *, as_lines: bool) -> list[list[Event]]:
    count, parts = len(body) // PART + 1, []
    for part in _lines_in_parts(body, count) if as_lines else parse_json_in_parts(body, count):
        parts.append(part)
        if count > 1:
            await anyio.sleep(0.001)  # A mere checkpoint lets a waiting request take only one of its steps.
    return parts


def _lines_in_parts(body: bytes, count: int) -> Iterator[list[Event]]:
    lines = body.splitlines()
    events = (event for _, event in parse_lines(lines))
    while part := list(islice(events, len(lines) // count + 1)):
        yield part


async def store_parts(
    engine: Engine, parts: list[list[Event]], check: Callable[[World], None] | None
) -> Receipt:
    """Whatever can refuse the request is asked of the whole, before any part is stored."""
    if len(parts) < 2:
        return await engine.submit(parts[0] if parts else [], check)

    def admit(tx: Transaction) -> None:
        if check:
            check(tx.world)
        tx.make_room([event for part in parts for event in part])

    await engine.transact(admit)
    whole = Receipt()
    for part in parts:
        try:
            whole.add(await engine.submit(part, check, rationed=False))
        except (Unavailable, UserError) as error:
            raise CutShort(error, whole.accepted + whole.duplicates) from error
    return whole
