"""Keeping a background task alive, so that its crash takes nothing else down."""

from collections.abc import Awaitable, Callable

import anyio
import structlog

log = structlog.get_logger()

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0


async def keep_running(
    name: str, task: Callable[[], Awaitable[None]], on_crash: Callable[[], object] = lambda: None
) -> None:
    pause = FIRST_PAUSE
    while True:
        started = anyio.current_time()
        try:
            await task()
            return
        except Exception:
            if anyio.current_time() - started > LONGEST_PAUSE:
                pause = FIRST_PAUSE
            log.exception("task_crashed", task=name, restart_in=pause)
            on_crash()
        await anyio.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)
