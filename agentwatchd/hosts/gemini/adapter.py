"""What the hooks leave out, from the transcript and the process."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from agentwatchd.hosts.gemini.spec import HOOK_EVENTS, TRAITS
from agentwatchd.hosts.gemini.translate import GeminiHook, reply, translate, unannounced_end
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.bare_hooks import BareHookAdapter
from agentwatchd.sessions.hooks import Arrival
from agentwatchd.sessions.updates import Report
from agentwatchd.sessions.view import SessionView


class Gemini(BareHookAdapter[GeminiHook]):
    model, events, stop_event, tool_prefix = GeminiHook, HOOK_EVENTS, "AfterAgent", TRAITS.tool_prefix
    reply = staticmethod(reply)

    async def updates(self, hook: GeminiHook, arrival: Arrival) -> list[Report]:
        transcript = None if self.context.replaying else _transcript(hook)
        rows = await self.rows(transcript) if hook.event == self.stop_event else []
        sighting = self.sighting(hook, arrival.origin, transcript)
        return [arrival.report(sighting, partial(translate, hook, self.call_id, rows))]

    def unannounced(self, session: SessionView, rows: list[Json]) -> Iterator[seen.Observation]:
        if end := unannounced_end(session, rows):
            yield end
        elif session.process and session.dialogs:
            age = self.tracker.now() - max(session.dialogs.values())
            if _runs_a_command_younger_than(session.process.pid, age):
                yield seen.DialogClosed()


def _runs_a_command_younger_than(host: int, age: float) -> bool:
    """The only sign of an approval. A command leads a session of its own; hooks and editors do not."""
    with suppress(psutil.Error, OSError):
        for child in psutil.Process(host).children():
            if os.getsid(child.pid) == child.pid and _age_of(child) < age:
                return True
    return False


def _age_of(process: psutil.Process) -> float:
    """Linux gives its start from a boot time in whole seconds, which would be up to a second early."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())
    return time.time() - process.create_time()


def _transcript(hook: GeminiHook) -> Path | None:
    """Under `run` the path leads through a link that is gone afterwards."""
    with suppress(ValueError):
        return Path(os.path.realpath(hook.transcript_path)) if hook.transcript_path else None
    return None


ADAPTER = Gemini
