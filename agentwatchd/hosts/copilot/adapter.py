"""What the hooks leave out, from the session's transcript and its table of todos."""

import os
import re
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import anyio

from agentwatchd.core.model.events import MAX_LIST
from agentwatchd.hosts.copilot import translate
from agentwatchd.hosts.copilot.spec import HOOK_EVENTS, TRAITS
from agentwatchd.hosts.copilot.translate import CopilotHook
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.bare_hooks import BareHookAdapter
from agentwatchd.sessions.hooks import Arrival
from agentwatchd.sessions.updates import Report

FLUSH_WAIT = 0.5
_TODOS = f"SELECT title, status FROM todos ORDER BY status = 'done', rowid LIMIT {MAX_LIST}"


class Copilot(BareHookAdapter[CopilotHook]):
    model, events, tool_prefix = CopilotHook, (*HOOK_EVENTS, "permissionRequest"), TRAITS.tool_prefix
    reply, unannounced = staticmethod(translate.reply), staticmethod(translate.unannounced)

    def parse(self, payload: Json) -> CopilotHook | None:
        return super().parse(translate.in_common_form(payload))

    async def updates(self, hook: CopilotHook, arrival: Arrival) -> list[Report]:
        transcript = None if self.context.replaying else self._transcript(hook)
        sighting, todos, words = self.sighting(hook, arrival.origin, transcript), None, None
        if transcript and (
            hook.event in ("SessionStart", "Stop") or (hook.event, hook.tool_name) == ("PostToolUse", "sql")
        ):
            todos = await anyio.to_thread.run_sync(self._todos_beside, transcript)
        may_be_nudged = self.context.settings.nudge_at_stop or arrival.origin.run
        if (
            transcript
            and hook.event == "Stop"
            and may_be_nudged
            and not (sighting.parent or sighting.headless)
        ):
            words = await self._last_words(transcript)
        own = arrival.report(sighting, partial(translate.translate, hook, self.call_id, words))
        if todos is None:
            return [own]
        listed = Report(hook.session_id, [seen.Todos(todos)])  # Subagents write to their parent's table.
        # A stop is judged on the list that it left.
        return [Report(sighting), listed, own] if hook.event == "Stop" else [own, listed]

    def _transcript(self, hook: CopilotHook) -> Path | None:
        """Only `Stop` names it."""
        named = Path(hook.transcript_path or "")
        if named.is_absolute() and named.parts[-3::2] == ("session-state", "events.jsonl"):
            return named
        if (known := self.tracker.session(hook.session_id)) and known.transcript:
            return Path(known.transcript)
        if not re.fullmatch(r"[\w-]+", hook.session_id):
            return None
        return self._sessions / hook.session_id / "events.jsonl"

    @property
    def _sessions(self) -> Path:
        home = (self.context.connection or {}).get("home") or os.environ.get("COPILOT_HOME")
        return Path(home or Path.home() / ".copilot", "session-state").absolute()

    def _todos_beside(self, transcript: Path) -> list[tuple[object, object]] | None:
        """Even a reader makes files beside a database in WAL mode, which we may do only in Copilot's own."""
        database = transcript.with_name("session.db")
        if transcript.parent.parent == self._sessions and transcript.parent.name != "..":
            return _read_todos(database, "mode=ro")
        return None if os.path.lexists(f"{database}-wal") else _read_todos(database, "immutable=1")

    async def _last_words(self, transcript: Path) -> str | None:
        """They reach the file a moment after `Stop`."""
        with anyio.move_on_after(FLUSH_WAIT):
            while (words := translate.final_reply(await self.rows(transcript))) is None:  # noqa: ASYNC110
                await anyio.sleep(0.02)
            return words
        return None


def _read_todos(database: Path, access: str) -> list[tuple[object, object]] | None:
    """None if there is no list, or it cannot be read just now."""
    try:
        if not database.is_file():
            return None
        with closing(sqlite3.connect(f"{database.as_uri()}?{access}", uri=True, timeout=0.2)) as connection:
            # The agent writes this file's schema, and a view can be endless.
            connection.set_progress_handler(lambda: 1, 5_000_000)
            return connection.execute(_TODOS).fetchall()
    except (sqlite3.Error, OSError, ValueError):
        return None


ADAPTER = Copilot
