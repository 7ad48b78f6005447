"""An open page: a set of named parts, of which its stream carries only those that have changed."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from typing import Any, TypeVar

import anyio
from pydantic_core import to_json

from agentwatchd.core.model.policy import Rulebook
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.world import World
from agentwatchd.errors import NotFound
from agentwatchd.journal.engine import Engine, Round, Unavailable
from agentwatchd.journal.transaction import Transaction

T = TypeVar("T")

SHORTEST_GAP, LONGEST_GAP = 0.25, 5.0  # Between two updates.
HEARTBEAT = 5.0  # An update is sent this often even if it is empty, so that the page can tell silence.
CPU_SHARE = 0.03  # The gap grows until a page takes no more than this of the daemon's time.


class Canvas:
    """What one browser has been sent, and what it is yet to be."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.parts: dict[str, Any] = {}
        self.changed: dict[str, Any] = {}  # None removes a part.
        self.records: list[dict[str, Any]] = []
        self.cost = 0.0

    async def read(self, look: Callable[[World, float], T]) -> T:
        def timed(world: World, now: float) -> T:
            started = time.thread_time()
            result = look(world, now)
            self.cost += time.thread_time() - started
            return result

        return await self.engine.read(timed)

    def put(self, name: str, part: object) -> None:
        if self.parts.get(name) != part:
            self.changed[name] = self.parts[name] = part
            if part is None:
                del self.parts[name]

    def keep_only(self, prefix: str, names: set[str]) -> None:
        for name in [name for name in self.parts if name.startswith(prefix) and name not in names]:
            self.put(name, None)

    def frame(self) -> str:
        update = {"now": self.engine.clock.now(), "parts": self.changed, "records": self.records}
        self.changed, self.records = {}, []
        return f"data: {to_json(update).decode()}\n\n"


class Panel(ABC):
    """Keeps some of a page's parts up to date."""

    changes_at = FOREVER  # When time alone next changes what it shows.

    @abstractmethod
    def hear(self, tx: Transaction) -> bool:
        """Note what a round touched, and say if it matters here. This runs in the writer: keep it cheap."""

    @abstractmethod
    async def paint(self, canvas: Canvas, afresh: bool) -> None:
        """`afresh`: anything may have changed. Raises `NotFound` while its subject does not exist."""


async def follow(engine: Engine, panels: list[Panel], is_admitted: Callable[[], bool]) -> AsyncGenerator[str]:
    """A page's updates. Sleeps until a round touches it, something on it runs out or a heartbeat is due."""
    canvas, touched, beat_at = Canvas(engine), anyio.Event(), 0.0
    painted: tuple[World, Rulebook] | None = None

    def is_another_world() -> bool:
        """After a reload of the settings or a failed commit, no event tells what has changed."""
        world = engine.memory.world
        return painted is None or painted[0] is not world or painted[1] is not world.rules

    def listen(done: Round) -> None:
        heard = [panel.hear(done.transaction) for panel in panels]
        if any(heard) or is_another_world():
            touched.set()

    engine.listeners.append(listen)
    try:
        while True:
            first, afresh = painted is None, is_another_world() or "missing" in canvas.parts
            touched, canvas.cost = anyio.Event(), 0
            painted = engine.memory.world, engine.memory.world.rules
            try:
                for panel in panels:
                    await panel.paint(canvas, afresh)
                canvas.put("missing", None)
                changes_at = min(panel.changes_at for panel in panels)
            except NotFound as error:
                canvas.put("missing", str(error))
                changes_at = FOREVER
            except Unavailable:
                return  # The page shows the connection as lost, and tries again.
            if not is_admitted():
                return
            if first or canvas.changed or canvas.records or time.monotonic() >= beat_at:
                beat_at = time.monotonic() + HEARTBEAT
                yield canvas.frame()
            await anyio.sleep(min(max(0 if first else canvas.cost / CPU_SHARE, SHORTEST_GAP), LONGEST_GAP))
            with anyio.move_on_after(
                min(changes_at - engine.clock.now(), beat_at - time.monotonic()) + 0.002
            ):
                await touched.wait()
    finally:
        engine.listeners.remove(listen)
