"""Five members, five stories. Each returns how it ended, from what the daemon recorded."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import anyio

from agentwatchd.client import Halted
from agentwatchd.core.model.times import format_duration
from agentwatchd.demo.stage import BEAT, Actor, OffScript, Record

LONG_TOOL = 20.0


async def _stall(ana: Actor, task: Record) -> str:
    async with ana.client.turn():
        await ana.use("read", "edit")
        ana.does(f"ends its turn with “{task['subject']}” half done")
    await ana.nudged()
    await _finish(ana, task, "wakes, finishes the task and asks ben for a review", reviewer="ben")
    stall, nudge = await ana.stage.first("turn_settled", "ana"), await ana.stage.first("nudge", "ana")
    await _expect(ana, state="caught_up")
    return f"ana was nudged after {format_duration(nudge['at'] - stall['received'])} idle, and finished."


async def _review(ben: Actor, task: Record) -> str:
    nudge = await ben.nudged()
    async with ben.client.turn("nudge"):
        ben.does("wakes and starts the review")
        await ben.stage.put_task(task, review=task["review"] | {"state": "started"})
        await ben.use("read", "read", "test", seconds=2 * BEAT)
        await ben.stage.put_task(task, review=task["review"] | {"state": "approved"})
        ben.does("approves it")
    await _expect(ben, state="caught_up")
    return f"ben was nudged ({nudge.reason}), and approved the work."


async def _long_tool(cy: Actor, task: Record) -> str:
    length = format_duration(LONG_TOOL)
    async with cy.client.turn():
        cy.does(f"starts a test run that is silent for {length}")
        await cy.use("test", seconds=LONG_TOOL)
        await _expect(cy, state="needs_sync", hold="busy")
        await cy.stage.put_task(task, status="completed")
        cy.does("sees the tests pass, and finishes")
    if cy.stage.records("nudge", "cy") or cy.stage.records("escalate", "cy"):
        raise OffScript("cy was disturbed")
    return f"cy was silent for {length} inside a tool call, and was not nudged."


async def _suppression(dee: Actor, task: Record) -> str:
    async def make_excuses() -> None:
        while True:
            await dee.nudged()
            async with dee.client.turn("nudge"):
                await dee.client.step()
                dee.does("replies “On it!” and does nothing")

    async with dee.client.turn():
        await dee.use("read")
        dee.does(f"stops without starting “{task['subject']}”")
    async with anyio.create_task_group() as excuses:
        excuses.start_soon(make_excuses)
        await dee.stage.first("escalate", "dee")
        excuses.cancel_scope.cancel()
    await _expect(dee, hold="suppressed")
    return (
        f"dee ignored {len(dee.stage.records('nudge', 'dee'))} nudges, so they stopped and a person is told."
    )


async def _storm(eli: Actor, task: Record) -> str:
    with suppress(Halted):
        async with eli.client.turn():
            await eli.use(*["edit"] * 5, seconds=3.0)
            eli.does("falls into a loop, at 10 steps a second")
            while True:
                await eli.client.step()
                await anyio.sleep(0.1)
    trip = await eli.stage.first("trip", "eli")
    eli.does("is refused its next step, and stops")
    await _expect(eli, hold="breaker_open")
    return f"eli was halted at step {len(eli.stage.records('step', 'eli'))} ({trip['reason']})."


async def _finish(actor: Actor, task: Record, what: str, reviewer: str | None = None) -> None:
    async with actor.client.turn("nudge"):
        await actor.use("edit", "test")
        actor.does(what)
        review = reviewer and {"id": "1", "reviewer": reviewer, "state": "requested"}
        await actor.stage.put_task(task, status="completed", review=review)


async def encore(actor: Actor, tasks: dict[str, Record]) -> None:
    """Once its story is told, a member that a person helps along does its work."""
    while True:
        for entry in (await actor.nudged()).agenda:
            if task := tasks.get(entry["task"]):
                await _finish(actor, task, f"wakes and finishes “{task['subject']}”")


async def _expect(actor: Actor, **expected: str) -> None:
    view = await actor.stage.view(actor.name)
    for key, value in expected.items():
        if view[key] != value:
            raise OffScript(f"the {key} of {actor.name} is {view[key]}, not {value}")


class Story(NamedTuple):
    title: str
    member: str
    task: str
    play: Callable[[Actor, Record], Awaitable[str]]


STORIES = (
    Story("A stall recovered", "ana", "1", _stall),
    Story("A review picked up", "ben", "1", _review),
    Story("A long tool left alone", "cy", "2", _long_tool),
    Story("A member suppressed", "dee", "3", _suppression),
    Story("A storm halted", "eli", "4", _storm),
)


def board() -> dict[str, Record]:
    rows: tuple[tuple[str, str, str, str, list[str]], ...] = (
        ("1", "Parse refund requests", "in_progress", "ana", []),
        ("2", "Run the integration tests", "in_progress", "cy", []),
        ("3", "Document the refund API", "pending", "dee", []),
        ("4", "Fix the flaky retry test", "in_progress", "eli", []),
        ("5", "Release 2.0", "pending", "ben", ["3", "4"]),
    )
    return {
        row[0]: dict(zip(("id", "subject", "status", "owner", "blocked_by"), row, strict=True))
        for row in rows
    }
