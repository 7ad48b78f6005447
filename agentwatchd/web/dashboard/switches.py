"""What is switched off for every team: a pause of everything, and the ignored directories."""

from agentwatchd.core.model import events as ev
from agentwatchd.core.present.status import soonest
from agentwatchd.core.world import World
from agentwatchd.journal.transaction import Transaction
from agentwatchd.web.dashboard.live import Canvas, Panel
from agentwatchd.web.dashboard.rows import pause_part


class Switches(Panel):
    def hear(self, tx: Transaction) -> bool:
        return any(type(event) in (ev.AllPaused, ev.DirectoryIgnored) for event, _ in tx.events)

    async def paint(self, canvas: Canvas, afresh: bool) -> None:
        def look(world: World, now: float) -> None:
            until, ignored = world.shared.paused_until, sorted({*world.shared.ignored, *world.rules.ignored})
            canvas.put("switches", {"pause": pause_part(until, now), "ignored": ignored})
            self.changes_at = soonest([until], now)

        await canvas.read(look)
