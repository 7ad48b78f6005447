"""Playing the stories side by side."""

from contextlib import aclosing
from typing import NamedTuple, Protocol

import anyio

from agentwatchd.demo.stage import OffScript, Record, Stage
from agentwatchd.demo.stories import STORIES, Story, board, encore

TIME_LIMIT = 50.0


class Ending(NamedTuple):
    story: str
    happened: bool
    text: str


class Audience(Protocol):
    def scripted(self, member: str, what: str) -> None: ...
    def journalled(self, record: Record) -> None: ...
    def ended(self, endings: list[Ending]) -> None: ...


async def play(url: str, token: str, audience: Audience, *, stay: bool) -> bool:
    """Whether every story happened. With `stay`, the members go on answering nudges until cancelled."""
    tasks, endings = board(), dict[Story, Ending]()
    all_told = anyio.Event()

    async def act(story: Story) -> None:
        async with stage.actor(story.member) as actor:
            ending = Ending(story.title, False, f"it did not happen within {TIME_LIMIT:.0f}s")
            with anyio.move_on_after(TIME_LIMIT):
                try:
                    ending = Ending(story.title, True, await story.play(actor, tasks))
                except OffScript as error:
                    ending = Ending(story.title, False, str(error))
            endings[story] = ending
            if len(endings) == len(STORIES):
                all_told.set()
            await encore(actor, tasks)

    async with aclosing(Stage(url, token, audience.scripted)) as stage, anyio.create_task_group() as group:
        group.start_soon(stage.watch, audience.journalled)
        for task in tasks.values():
            await stage.put_task(task)
        for story in STORIES:
            group.start_soon(act, story)
        await all_told.wait()
        audience.ended([endings[story] for story in STORIES])
        if not stay:
            group.cancel_scope.cancel()
    return all(ending.happened for ending in endings.values())
