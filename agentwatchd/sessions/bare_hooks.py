"""For hosts whose hooks name no call and tell of no Esc or error, so that a transcript must fill the gaps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from pathlib import Path
from typing import ClassVar, TypeVar

import anyio
from pydantic import AwareDatetime

from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext, Json, McpCall
from agentwatchd.sessions.digests import call_digest
from agentwatchd.sessions.files.following import Follower, RowReader
from agentwatchd.sessions.files.transcripts import read_tail, rows_of
from agentwatchd.sessions.held_stops import TICKET, HeldStops
from agentwatchd.sessions.hooks import Arrival, Hook, HookAdapter
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.processes import HostProcess
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.replies import go_on_with
from agentwatchd.sessions.updates import Report, Sighting, Translate
from agentwatchd.sessions.view import SessionView

FIRST_LOOK, LONGEST_PAUSE = 1.0, 30.0
STOP_WAIT = 2.0  # From a turn's last words to its stop hook, on a busy machine.


class BareHook(Hook):
    timestamp: AwareDatetime
    tool_name: str = ""
    notification_type: str = ""
    source: str = ""
    stop_hook_active: bool = False

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()


B = TypeVar("B", bound=BareHook)


@dataclass(frozen=True)
class _Look:
    due: float
    pause: float


class BareHookAdapter(HookAdapter[B]):
    tool_prefix: ClassVar[str]
    row_reader: ClassVar[RowReader]

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._looks: dict[str, _Look] = {}
        self._new_look, self._next_look = anyio.Event(), math.inf
        self._followers: Recent[str, Follower] = Recent()
        self._held_stops = HeldStops(self.tracker)

    def unannounced(self, session: SessionView, rows: list[Json]) -> Iterator[seen.Observation]:
        """What the transcript's last rows, newest first, show and no hook tells. It runs in a thread."""
        raise NotImplementedError

    def transcripts(self, session_id: str, transcript: Path) -> Iterator[Path]:
        """The files that hold its model calls and its subagents'."""
        yield transcript

    def takes_nudge(self, session_id: str) -> bool:
        """Whether the host would go on if its stop hook said so now."""
        return True

    async def hook(self, payload: Json, origin: HookOrigin) -> Json:
        if TICKET in payload and not self.context.replaying:
            answer = await self._held_stops.wait(str(payload[TICKET]), origin)
            return go_on_with(answer) if isinstance(answer, str) else answer
        reply = await super().hook(payload, origin)
        if reply or payload.get("hook_event_name") != self.stop_event or self.context.replaying:
            return reply
        session = self.tracker.session(str(payload.get("session_id")))
        if session is None or session.headless or not self.takes_nudge(session.id) or self.waker(session):
            return {}
        return self._held_stops.hold(session.id)

    def waker(self, session: SessionView) -> Channel | None:
        """The way to it once it is idle."""
        return None

    def channel(self, target: Target) -> Channel | None:
        session = self.tracker.session(target.session)
        return self._held_stops.channel(target.session) or (self.waker(session) if session else None)

    def watches(self, cwd: str | None) -> bool:
        return self.context.connection is not None and self.context.covers(cwd)

    def call_id(self, tool: str, tool_input: object) -> str:
        """An id made of the call's tool and input, since the host gives none."""
        if isinstance(tool_input, dict):  # As the MCP server sees them.
            given = ((key, value) for key, value in tool_input.items() if value is not None)
            tool_input = sorted(pair for pair in given if pair[0] != "wait_for_previous")
        return f"{tool[:150]}:{call_digest(self.context.key, tool, tool_input, None)}"

    def sighting(self, hook: B, origin: HookOrigin, transcript: Path | None) -> Sighting:
        """It also plans a look into the session's transcript, for when its hooks fall silent."""
        process = self.process_of(hook, origin)
        if not self.context.replaying:
            self._look_after(hook.session_id, FIRST_LOOK)
        return Sighting(
            hook.session,
            hook.session_id if hook.session != hook.session_id else None,
            hook.cwd,
            str(transcript) if transcript else None,
            headless=not (has_screen(process) or self.context.replaying),
            run=origin.run,
            process=process.id if process else None,
            wakeable=self.context.replaying,
            wanted=origin.wanted,
        )

    async def reports(
        self, hook: B, arrival: Arrival, sighting: Sighting, translate: Translate
    ) -> list[Report]:
        """The hook's own, after what the transcript has gained: a cap must halt this very step."""
        if sighting.transcript is None or self.context.replaying:
            return [arrival.report(sighting, translate)]
        started = sighting.process.started if sighting.process else hook.at
        follower = await self.follow(hook.session_id, Path(sighting.transcript), started)
        if follower.title and not sighting.parent:
            sighting = replace(sighting, title=follower.title)
        own = arrival.report(sighting, translate)
        return [Report(hook.session_id, follower.news), own] if follower.has_news else [own]

    async def follow(self, session_id: str, transcript: Path, started: float) -> Follower:
        if (follower := self._followers.get(session_id)) is None:
            session = self.tracker.session(session_id) or SessionView(session_id)
            follower = Follower(self.row_reader, session, started)
        self._followers[session_id] = follower
        await follower.read(self.transcripts(session_id, transcript))
        return follower

    async def rows(self, transcript: Path | None) -> list[Json]:
        if transcript is None:
            return []
        return await anyio.to_thread.run_sync(lambda: list(rows_of(read_tail(transcript))))

    async def identify(self, call: McpCall) -> str | None:
        """The session whose hook has just announced this very call."""
        if call.headers.get("x-agentwatchd-host") != self.tracker.host:
            return None
        announced = self.call_id(self.tool_prefix + call.tool, call.arguments)
        callers = [session.id for session in self.tracker.sessions() if announced in session.calls]
        return callers[0] if len(callers) == 1 else None

    async def run(self) -> None:
        """Look into each open turn that has gone quiet, ever more rarely. Idle sessions cost nothing."""
        for session in self.tracker.sessions():
            if session.turn_open and not session.parent:
                self._look_after(session.id, FIRST_LOOK)
        while True:
            self._new_look = anyio.Event()
            self._next_look = min((look.due for look in self._looks.values()), default=math.inf)
            with anyio.move_on_at(self._next_look):
                await self._new_look.wait()
            for session_id, look in list(self._looks.items()):
                if look.due <= anyio.current_time():
                    await self._look(session_id, look)

    def _look_after(self, session_id: str, pause: float) -> None:
        look = self._looks[session_id] = _Look(anyio.current_time() + pause, pause)
        if look.due < self._next_look:
            self._new_look.set()

    async def _look(self, session_id: str, look: _Look) -> None:
        def is_latest() -> bool:  # No hook came meanwhile.
            return self._looks.get(session_id) is look

        if (session := self.tracker.session(session_id)) and session.transcript:
            transcript = Path(session.transcript)
            started = session.process.started if session.process else session.heard_at
            if (follower := await self.follow(session_id, transcript, started)).has_news:
                await self.tracker.insist([Report(session_id, follower.news)])
        if session and session.turn_open:
            rows = await self.rows(Path(session.transcript) if session.transcript else None)
            if found := await anyio.to_thread.run_sync(list, self.unannounced(session, rows)):
                await self.tracker.insist([Report(session_id, lambda _: found if is_latest() else ())])
        if is_latest():
            del self._looks[session_id]
            if (session := self.tracker.session(session_id)) and session.turn_open:
                self._look_after(session_id, min(2 * look.pause, LONGEST_PAUSE))


def has_screen(process: HostProcess | None) -> bool:
    return process is not None and process.at_terminal and not any(map(_is_prompt, process.arguments))


def option_of(arguments: Sequence[str], name: str) -> str | None:
    """As in `--name=VALUE` or `--name VALUE`."""
    options = takewhile(lambda word: word != "--", arguments)
    words = [part for word in options for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return dict(pairwise(words)).get(name)


def next_step(session: SessionView) -> Iterator[seen.Observation]:
    for call in session.calls:  # A refused call gets no hook at its end.
        tool, _, digest = call.rpartition(":")
        yield seen.CallFinished(call, tool, digest)
    yield seen.DialogClosed()
    yield seen.Step()


def missing_start(session: SessionView, call: str, tool: str) -> Iterator[seen.CallStarted]:
    """For a quick tool, whose start has no hook. Without one, a slow model would pass for a wait."""
    if session.turn_open and call not in session.calls:
        yield seen.CallStarted(call, tool)


def dialog(session: SessionView, kind: seen.InputKind) -> Iterator[seen.Observation]:
    # A headless host refuses at once; and this hook is not awaited, so it can come after Esc.
    if not (session.headless or session.interrupted):
        yield seen.DialogOpened(kind)


def _is_prompt(word: str) -> bool:
    """As in `--prompt=TEXT`, `-p`, `-sp` or `-pTEXT`."""
    if word.startswith("--"):
        return word.partition("=")[0] == "--prompt"
    return word.startswith("-") and "p" in word[1:4]
