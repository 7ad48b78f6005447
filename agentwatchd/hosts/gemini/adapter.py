"""What the hooks leave out, from the transcript and the process."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
import psutil

from agentwatchd.connect.recipe import read_settings
from agentwatchd.errors import UserError
from agentwatchd.hosts.gemini.spec import HOOK_EVENTS, TRAITS
from agentwatchd.hosts.gemini.transcript import ROW_READER, last_reply, missed_stop, unannounced_end
from agentwatchd.hosts.gemini.translate import Context, GeminiHook, reply, translate
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext, Json
from agentwatchd.sessions.bare_hooks import STOP_WAIT, BareHookAdapter, option_of
from agentwatchd.sessions.errors import ProviderError
from agentwatchd.sessions.hooks import Arrival
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report
from agentwatchd.sessions.view import SessionView

_ERROR_REPORTS = "gemini-client-error-Turn.run-*.json"


class Gemini(BareHookAdapter[GeminiHook]):
    model, events, stop_event, tool_prefix = GeminiHook, HOOK_EVENTS, "AfterAgent", TRAITS.tool_prefix
    row_reader, reply = ROW_READER, staticmethod(reply)

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._sent_back: Recent[tuple[str, int | None], bool] = Recent()  # By session and process.

    async def updates(self, hook: GeminiHook, arrival: Arrival) -> list[Report]:
        transcript = None if self.context.replaying else _transcript(hook)
        sighting = self.sighting(hook, arrival.origin, transcript)
        process, key = self.process_of(hook, arrival.origin), (hook.session, arrival.origin.pid)
        rows = (
            await self.rows(transcript) if hook.event in ("BeforeAgent", "AfterAgent", "SessionEnd") else []
        )
        context = Context(rows, sent_back=self._sent_back.get(key, False))
        if hook.event == "SessionStart" and process:
            mode = await anyio.to_thread.run_sync(_first_mode, process.arguments, hook.cwd, transcript)
            context = context._replace(starts_planning=mode == "plan")
        if hook.event == "AfterAgent":
            self._sent_back[key] = hook.stop_hook_active
        known = self.tracker.session(hook.session) if hook.event == "SessionEnd" else None
        if known and known.turn_open and known.headless and process and not last_reply(known, rows):
            error = await anyio.to_thread.run_sync(_reported_error, process.id.pid, known.heard_at)
            context = context._replace(error=error)
        return await self.reports(hook, arrival, sighting, partial(translate, hook, self.call_id, context))

    def transcripts(self, session_id: str, transcript: Path) -> Iterator[Path]:
        yield transcript
        yield from transcript.with_name(session_id).glob("*.jsonl")

    def unannounced(self, session: SessionView, rows: list[Json]) -> Iterator[seen.Observation]:
        now = self.tracker.now()
        if end := unannounced_end(session, rows) or missed_stop(session, rows, before=now - STOP_WAIT):
            yield end
        elif session.process and session.dialogs:
            age = now - max(session.dialogs.values())
            if _runs_a_command_younger_than(session.process.pid, age):
                yield seen.DialogClosed()


def _first_mode(arguments: list[str], cwd: str | None, transcript: Path | None) -> object:
    """The approval mode that a process starts in: by its options, its project's settings or the user's."""
    if mode := option_of(arguments, "--approval-mode") or ({"-y", "--yolo"} & {*arguments} and "yolo"):
        return mode
    homes = [folder for folder in transcript.parents if folder.name == ".gemini"] if transcript else []
    for folder in (Path(cwd or "/", ".gemini"), *homes[:1]):
        with suppress(UserError, OSError, ValueError, LookupError, TypeError):
            if (file := folder / "settings.json").is_file():
                return read_settings(file)["general"]["defaultApprovalMode"]
    return None


def _reported_error(host: int, since: float) -> ProviderError | None:
    """A headless process leaves its provider's error only in a report, in its temporary directory."""
    with suppress(psutil.Error, OSError, ValueError, LookupError, TypeError):
        env = psutil.Process(host).environ()
        folder = env.get("TMPDIR") or env.get("TMP") or env.get("TEMP") or "/tmp"
        newest = max(Path(folder).glob(_ERROR_REPORTS))  # The names end in the time.
        if newest.is_file() and newest.stat().st_mtime >= since - 0.05:  # A file's clock is coarse.
            return ProviderError(str(json.loads(newest.read_bytes())["error"]["message"]))
    return None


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
