"""What the hooks leave out, from the session's transcript and its table of todos."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.hosts.copilot.files import live_sessions, read_todos, read_workspace
from agentwatchd.hosts.copilot.spec import HOOK_EVENTS, TRAITS
from agentwatchd.hosts.copilot.transcript import ROW_READER, retell, turn_end, was_answered
from agentwatchd.hosts.copilot.translate import CopilotHook, in_common_form, reply, translate
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext, Json
from agentwatchd.sessions.bare_hooks import BareHookAdapter, has_screen
from agentwatchd.sessions.hooks import Arrival
from agentwatchd.sessions.processes import HostProcess
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.sessions.view import SessionView

FLUSH_WAIT = 0.65  # Copilot writes its rows once it has been quiet for a moment.
MOST_BLOCKS = 8  # In a row, by any stop hook. Copilot drops the next, and says nothing.
_NAMES_SESSION = ("SessionStart", "UserPromptSubmit")


class Copilot(BareHookAdapter[CopilotHook]):
    model, events, tool_prefix = CopilotHook, (*HOOK_EVENTS, "permissionRequest"), TRAITS.tool_prefix
    row_reader, reply = ROW_READER, staticmethod(reply)

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._blocks: Recent[str, int] = Recent()

    def parse(self, payload: Json) -> CopilotHook | None:
        return super().parse(in_common_form(payload))

    async def updates(self, hook: CopilotHook, arrival: Arrival) -> list[Report]:
        transcript = None if self.context.replaying else self._transcript(hook)
        sighting, todos = self.sighting(hook, arrival.origin, transcript), None
        if sighting.parent:
            sighting = replace(sighting, title=hook.agent_type or None)
        elif transcript and hook.event in _NAMES_SESSION:
            workspace = await anyio.to_thread.run_sync(read_workspace, transcript.parent)
            sighting = replace(sighting, title=workspace.title)
        if transcript and (
            hook.event in ("SessionStart", "Stop") or (hook.event, hook.tool_name) == ("PostToolUse", "sql")
        ):
            todos = await anyio.to_thread.run_sync(read_todos, transcript.parent, self._sessions)
        end = None if sighting.parent else await self._end(hook, transcript)
        reports = await self.reports(hook, arrival, sighting, partial(translate, hook, self.call_id, end))
        if todos is None:
            return reports
        listed = Report(hook.session_id, [todos])  # Subagents write to their parent's table.
        # A stop is judged on the list that it left.
        return [Report(sighting), listed, *reports] if hook.event == "Stop" else [*reports, listed]

    async def _end(self, hook: CopilotHook, transcript: Path | None) -> seen.Observation | None:
        """How the turn ended. If its rows are late, it stays open until the next look has read them."""
        known = self.tracker.session(hook.session)
        if hook.event == "SessionEnd" and known and known.turn_open and transcript:
            return await self._written_end(transcript, known.heard_at)  # No other hook follows an error.
        if hook.event != "Stop":
            return None
        # A run of blocks whose start was not seen may be at its end.
        blocks = self._blocks.get(hook.session, MOST_BLOCKS)
        self._blocks[hook.session] = blocks + 1 if hook.stop_hook_active else 0
        end: seen.Observation | None = seen.Stopped()
        if transcript and await anyio.Path(transcript.parent).is_dir():
            end = await self._written_end(transcript, max(known.heard_at if known else LONG_AGO, hook.at - 1))
        if isinstance(end, seen.Stopped):
            end.takes_nudge = self.takes_nudge(hook.session)
        return end

    def takes_nudge(self, session_id: str) -> bool:
        return self._blocks.get(session_id, 0) < MOST_BLOCKS

    async def _written_end(self, transcript: Path, since: float) -> seen.Observation | None:
        with anyio.move_on_after(FLUSH_WAIT):
            while (end := turn_end(await self.rows(transcript), since)) is None:  # noqa: ASYNC110
                await anyio.sleep(0.02)
            return end
        return None

    def unannounced(self, session: SessionView, rows: list[Json]) -> Iterator[seen.Observation]:
        end = turn_end(rows, LONG_AGO)  # The hooks of a call that Esc cut short may be later than its row.
        if end and (not isinstance(end, seen.Stopped) or turn_end(rows, session.heard_at)):
            yield end
        elif session.dialogs and was_answered(rows):
            yield seen.DialogClosed()

    async def run(self) -> None:
        if self.context.connection is not None:
            for folder, process in await anyio.to_thread.run_sync(list, live_sessions(self._sessions)):
                await self._adopt(folder, process)
        await super().run()

    async def _adopt(self, folder: Path, process: HostProcess) -> None:
        """Takes up a terminal session that went on while the daemon was down."""
        workspace, transcript = (
            await anyio.to_thread.run_sync(read_workspace, folder),
            folder / "events.jsonl",
        )
        if not (
            has_screen(process) and self.watches(workspace.cwd) and (rows := await self.rows(transcript))
        ):
            return
        todos = await anyio.to_thread.run_sync(read_todos, folder, self._sessions) or seen.Todos([])
        sighting = Sighting(
            folder.name,
            cwd=workspace.cwd,
            transcript=str(transcript),
            headless=False,
            process=process.id,
            title=workspace.title,
            wakeable=False,
        )

        def missed(session: SessionView) -> Iterator[seen.Observation]:
            if not (session.turn_open or session.run):  # An open turn is looked into anyway.
                yield from retell(rows, session.heard_at, todos)

        await self.tracker.insist([Report(sighting, missed)])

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


ADAPTER = Copilot
