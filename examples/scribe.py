"""A companion agent that takes notes on its team's finished tasks.

agentwatchd serve &
python examples/scribe.py payments &
agentwatchd task add payments "Write the parser" && agentwatchd task done payments 1
"""

import asyncio
import sys

from agentwatchd.client import Client, Halted


async def take_notes(team: str) -> None:
    async with Client(team, "scribe") as client:
        # It sleeps here while nothing happens, and takes no step.
        async for record in client.journal(types={"task_updated"}):
            task = record["task"]
            if task["status"] != "completed":
                continue
            async with client.turn(origin="host"):
                await client.step()  # A real companion would call its model next.
                async with client.tool("write_note", task["id"]) as call:
                    call.result = f"Finished: {task['subject']!r}"
                    print(call.result, flush=True)


if __name__ == "__main__":
    try:
        asyncio.run(take_notes(sys.argv[1]))
    except Halted as halt:
        sys.exit(f"halted: {halt}")
