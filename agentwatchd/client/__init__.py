"""An async client for companion agents and home-made hosts.

    async with Client("payments", "scribe") as client:
        async for record in client.journal(types={"task_updated"}):
            async with client.turn():
                await client.step()  # Raises Halted.

With the daemon down or hung, nothing here raises, and only `step` and `turn` wait, for half a second once.
"""

from agentwatchd.client.link import Halted
from agentwatchd.client.session import Client, Nudge, ToolCall, Turn

__all__ = ["Client", "Halted", "Nudge", "ToolCall", "Turn"]
