"""A story for each member. Each returns how it ended, from what the daemon recorded."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import anyio

from agentwatchd.client import Halted, Turn
from agentwatchd.core.model.times import format_duration
from agentwatchd.demo.stage import BEAT, Actor, OffScript, Record
from agentwatchd.sessions.endings import Request, TodoState, ending_of

LONG_TOOL = 20.0
LOOKS = 10
Tasks = dict[str, Record]


def _close(actor: Actor, turn: Turn, words: str) -> None:
    """End the turn on these words, judged as any host's are."""
    actor.does(f"ends its turn with “{words}”")
    turn.ending = ending_of(words, Request(), TodoState(), worked=True)


async def _early_stop(ana: Actor, _tasks: Tasks) -> str:
    async with ana.client.turn("person") as turn:
        await ana.use("read", "edit")
        _close(ana, turn, "The parser is in place. Now I will write its tests.")
    await ana.nudged()
    async with ana.client.turn("nudge") as turn:
        await ana.use("edit", "test")
        _close(ana, turn, "Done. The tests are written, and all of them pass.")
    stop, nudge = await ana.stage.first("turn_settled", "ana"), await ana.stage.first("nudge", "ana")
    await _expect(ana, status_name="done")
    idle = format_duration(nudge["at"] - stop["received"])
    return f"ana had no todo list, was nudged after {idle} idle, and finished."


async def _done(ben: Actor, _tasks: Tasks) -> str:
    async with ben.client.turn("person") as turn:
        ben.client.set_todos([("Rename the settings", "in_progress")])
        await ben.use("read", "edit", "test", seconds=2 * BEAT)
        _close(ben, turn, "Done. The settings are renamed, and the tests pass.")
    await anyio.sleep(LONG_TOOL / 2)
    await _expect(ben, status_name="done", leftover=1)
    _expect_undisturbed(ben)
    return "ben said it was done, and was not nudged for the todo that it forgot to tick."


async def _error(fay: Actor, tasks: Tasks) -> str:
    async with fay.client.turn("person") as turn:
        await fay.use("read", "edit", seconds=4 * BEAT)
        fay.does("is cut off by its provider: 529 Overloaded")
        turn.outcome, turn.cause = "failed", "overloaded"
    await fay.nudged()
    await _finish(fay, tasks["1"], "goes on, finishes its task and asks gus for a review", reviewer="gus")
    error, resume = await fay.stage.first("turn_settled", "fay"), await fay.stage.first("nudge", "fay")
    await _expect(fay, state="caught_up")
    return (
        f"fay was resumed {format_duration(resume['at'] - error['received'])} after the error, and finished."
    )


async def _review(gus: Actor, tasks: Tasks) -> str:
    task = tasks["1"]
    nudge = await gus.nudged()
    async with gus.client.turn("nudge"):
        gus.does("wakes and starts the review")
        await gus.stage.put_task(task, review=task["review"] | {"state": "started"})
        await gus.use("read", "read", "test", seconds=2 * BEAT)
        await gus.stage.put_task(task, review=task["review"] | {"state": "approved"})
        gus.does("approves it")
    await _expect(gus, state="caught_up")
    return f"gus was nudged ({nudge.reason}), and approved the work."


async def _long_tool(cy: Actor, tasks: Tasks) -> str:
    length = format_duration(LONG_TOOL)
    async with cy.client.turn():
        cy.does(f"starts a test run that is silent for {length}")
        await cy.use("test", seconds=LONG_TOOL)
        await _expect(cy, state="needs_sync", hold="busy")
        await cy.stage.put_task(tasks["2"], status="completed")
        cy.does("sees the tests pass, and finishes")
    _expect_undisturbed(cy)
    return f"cy was silent for {length} inside a tool call, and was not nudged."


async def _suppression(dee: Actor, tasks: Tasks) -> str:
    async def make_excuses() -> None:
        while True:
            await dee.nudged()
            async with dee.client.turn("nudge"):
                await dee.client.step()
                dee.does("replies “On it!” and does nothing")

    async with dee.client.turn():
        await dee.use("read")
        dee.does(f"stops without starting “{tasks['3']['subject']}”")
    async with anyio.create_task_group() as excuses:
        excuses.start_soon(make_excuses)
        await dee.stage.first("escalate", "dee")
        excuses.cancel_scope.cancel()
    await _expect(dee, hold="suppressed")
    return (
        f"dee ignored {len(dee.stage.records('nudge', 'dee'))} nudges, so they stopped and a person is told."
    )


async def _loop(eli: Actor, _tasks: Tasks) -> str:
    with suppress(Halted):
        async with eli.client.turn():
            await eli.use(*["edit"] * 4, seconds=3.0)
            eli.does("falls into a loop: the same test, failing the same way")
            while True:
                await eli.client.step()
                if (await eli.tell("tool_finished", tool="test", digest="same", can_warn=True)).get(
                    "warnings"
                ):
                    eli.does("reads the warning, and goes on as before")
                await anyio.sleep(BEAT)
    trip = await eli.stage.first("trip", "eli")
    eli.does("is refused its next step, and stops")
    await _expect(eli, hold="breaker_open")
    if not (warnings := eli.stage.records("warn", "eli")):
        raise OffScript("eli was halted without a warning")
    warned, halted = (each["evidence"]["count"] for each in (warnings[0], trip))
    return f"eli was warned after {warned} repeats, and halted after {halted}."


async def _finish(actor: Actor, task: Record, what: str, reviewer: str | None = None) -> None:
    async with actor.client.turn("nudge"):
        await actor.use("edit", "test")
        actor.does(what)
        review = reviewer and {"id": "1", "reviewer": reviewer, "state": "requested"}
        await actor.stage.put_task(task, status="completed", review=review)


async def encore(actor: Actor, tasks: Tasks) -> None:
    """Once its story is told, a member that a person helps along does its work."""
    while True:
        for entry in (await actor.nudged()).agenda:
            if task := tasks.get(entry["task"]):
                await _finish(actor, task, f"wakes and finishes “{task['subject']}”")


def _expect_undisturbed(actor: Actor) -> None:
    if actor.stage.records("nudge", actor.name) or actor.stage.records("escalate", actor.name):
        raise OffScript(f"{actor.name} was disturbed")


async def _expect(actor: Actor, **expected: object) -> None:
    """The client sends in the background, so the end of a turn may take a moment to show."""
    for _ in range(LOOKS):
        view = await actor.stage.view(actor.name)
        if not (wrong := [key for key, value in expected.items() if view[key] != value]):
            return
        await anyio.sleep(BEAT)
    raise OffScript(f"the {wrong[0]} of {actor.name} is {view[wrong[0]]}, not {expected[wrong[0]]}")


class Story(NamedTuple):
    title: str
    member: str
    play: Callable[[Actor, Tasks], Awaitable[str]]


STORIES = (
    Story("An early stop nudged", "ana", _early_stop),
    Story("A finished agent left alone", "ben", _done),
    Story("A long tool left alone", "cy", _long_tool),
    Story("A member suppressed", "dee", _suppression),
    Story("A loop warned and halted", "eli", _loop),
    Story("An error resumed", "fay", _error),
    Story("A review picked up", "gus", _review),
)


def board() -> Tasks:
    rows: tuple[tuple[str, str, str, str, list[str]], ...] = (
        ("1", "Parse refund requests", "in_progress", "fay", []),
        ("2", "Run the integration tests", "in_progress", "cy", []),
        ("3", "Document the refund API", "pending", "dee", []),
        ("4", "Fix the flaky retry test", "in_progress", "eli", []),
        ("5", "Release 2.0", "pending", "gus", ["3", "4"]),
    )
    return {
        row[0]: dict(zip(("id", "subject", "status", "owner", "blocked_by"), row, strict=True))
        for row in rows
    }
