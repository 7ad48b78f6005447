"""What Gemini CLI and Copilot CLI share: hooks are the only way in, and a hook's reply the only way back."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import anyio
from pydantic import AwareDatetime, BaseModel, ConfigDict
from pydantic_core import from_json

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import MAX_TEXT, Name, Text
from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.present.messages import MARK
from agentwatchd.hosts.base import Host, HostContext, Json, McpCall
from agentwatchd.hosts.directory import Sighting, Who, sessions_of, subagent_ends, who_is
from agentwatchd.hosts.hooks import HookOrigin
from agentwatchd.hosts.journalled import fitting, session_of
from agentwatchd.journal.transaction import Receipt, Transaction

HOOK_TIMEOUT = 5.0  # The host has stopped waiting for the reply to an older hook.
FIRST_LOOK, LONGEST_PAUSE = 1.0, 30.0
TAIL = 256 * 1024


class Hook(BaseModel):
    model_config = ConfigDict(frozen=True)

    hook_event_name: str
    session_id: Name
    timestamp: AwareDatetime
    cwd: Text | None = None
    transcript_path: Text | None = None
    prompt: str = ""
    tool_name: str = ""
    tool_input: Any = None
    notification_type: str = ""

    @property
    def at(self) -> float:
        """By the host's clock, so that a backlog which is read at once keeps its pace."""
        return self.timestamp.timestamp()


@dataclass(frozen=True)
class Scene:
    """A session as a hook finds it, and the events that both hosts make in the same way."""

    who: Who
    session: Session
    at: float
    may_nudge: bool
    pid: int | None = None  # The host's, in a look between hooks.

    def prompted(self, prompt: str, by_host: bool = False) -> Iterator[ev.Event]:
        if MARK in prompt and self.session.turn_open:  # The nudge's turn was journalled with the nudge.
            yield self.activity()
        else:
            origin: ev.Origin | None = "host" if by_host else None if self.session.headless else "person"
            yield ev.TurnStarted(**self.who, at=self.at, origin=origin)

    def activity(self) -> ev.Event:
        return ev.RuntimeActivity(**self.who, at=self.at)

    def step(self) -> Iterator[ev.Event]:
        for call in self.session.tools:  # A refused call gets no hook at its end.
            tool, _, digest = call.rpartition(":")
            yield ev.ToolFinished(**self.who, at=self.at, call=call, tool=tool, digest=digest)
        yield from self.answered()
        yield ev.Step(**self.who, at=self.at)

    def started(self, call: str) -> ev.Event:
        return ev.ToolStarted(**self.who, at=self.at, call=call, tool=call.rpartition(":")[0])

    def finished(self, call: str, digest: str) -> Iterator[ev.Event]:
        yield from self.answered()
        yield ev.ToolFinished(**self.who, at=self.at, call=call, tool=call.rpartition(":")[0], digest=digest)

    def asks(self, kind: Literal["permission", "question"]) -> Iterator[ev.Event]:
        # A headless host refuses at once; and this hook is not awaited, so it can come after Esc.
        if not (self.session.headless or self.session.interrupted):
            yield ev.InputRequested(**self.who, at=self.at, kind=kind)

    def answered(self) -> Iterator[ev.Event]:
        if self.session.inputs:
            yield ev.InputResolved(**self.who, at=self.at)

    def settled(
        self, outcome: ev.TurnOutcome = "completed", asked: bool = False, waits: bool = False
    ) -> ev.Event:
        return ev.TurnSettled(
            **self.who,
            at=self.at,
            outcome=outcome,
            asked=asked and not self.session.headless,
            can_continue=waits and self.may_nudge,
        )

    def ended(self, outcome: Literal["closed", "lost"] = "closed") -> ev.Event:
        return ev.SessionEnded(**self.who, at=self.at, outcome=outcome)


Translate = Callable[[Scene], Iterator[ev.Event]]


@dataclass(frozen=True)
class _Look:
    due: float
    pause: float
    pid: int | None


class HookedHost(Host):
    name: ClassVar[Literal["gemini", "copilot"]]
    tool_prefix: ClassVar[str]

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._looks: dict[str, _Look] = {}
        self._new_look = anyio.Event()

    def unannounced(self, scene: Scene, transcript: list[Json]) -> Iterator[ev.Event]:
        """What the end of the transcript shows and no hook tells, such as Esc."""
        raise NotImplementedError

    @property
    def nudges_at_stop(self) -> bool:
        return bool(getattr(self.context.settings.hosts, self.name).nudge_at_stop)

    def call_id(self, tool: str, tool_input: object) -> str:
        """Neither host gives one."""
        if isinstance(tool_input, dict):  # As the MCP server sees them.
            given = ((key, value) for key, value in tool_input.items() if value is not None)
            tool_input = sorted(pair for pair in given if pair[0] != "wait_for_previous")
        return f"{tool[:150]}:{self.context.digest(tool, tool_input, None)}"

    def is_interactive(self, origin: HookOrigin) -> bool:
        return _process(origin.pid, self.name)[1]

    def is_watched(self, hook: Hook, origin: HookOrigin) -> bool:
        return bool(origin.run) or (self.context.connection is not None and self.context.covers(hook.cwd))

    async def observe(
        self,
        hook: Hook,
        headers: Mapping[str, str],
        translate: Translate,
        *,
        parent: str | None = None,
        transcript: Path | None = None,
    ) -> Receipt:
        origin = HookOrigin.of(headers)
        pid, interactive = _process(origin.pid, self.name)
        sighting = Sighting(
            self.name,
            hook.session_id,
            parent,
            hook.cwd,
            str(transcript) if transcript else None,
            headless=not interactive,
            run=origin.run,
            wanted=origin.wanted,
        )

        def report(tx: Transaction) -> Receipt | None:
            known = session_of(tx.world, hook.session_id)
            if known is None and (hook.hook_event_name == "SessionEnd" or not self.is_watched(hook, origin)):
                return None
            session = known or Session(hook.session_id, top=hook.session_id, headless=not interactive)
            wanted = bool(origin.run) or (self.nudges_at_stop and not session.headless)

            def events(who: Who) -> Sequence[ev.Event]:
                found = list(
                    translate(Scene(who, session, hook.at, wanted and tx.now - hook.at < HOOK_TIMEOUT))
                )
                if known and hook.hook_event_name == "SessionStart":  # Resumed, perhaps in another way.
                    again = ev.SessionStarted(
                        **who, host=self.name, cwd=hook.cwd, headless=not interactive, run=origin.run
                    )
                    found.insert(0, again)
                return [*_orphans(tx.world.member_of_session(session.id), session, found), *found]

            return self.context.directory.report_in(tx, sighting, events)

        receipt = await self.context.engine.transact(report)
        if receipt and not parent:
            self._look_after(hook.session_id, FIRST_LOOK, pid)
        return receipt or Receipt()

    async def identify(self, call: McpCall) -> str | None:
        """The session whose hook has just announced this very call."""
        if call.headers.get("x-agentwatchd-host") != self.name:
            return None
        announced = self.call_id(self.tool_prefix + call.tool, call.arguments)
        callers = await self.context.engine.read(
            lambda world, _: [s.id for _, s in sessions_of(world, self.name) if announced in s.tools]
        )
        return callers[0] if len(callers) == 1 else None

    async def run(self) -> None:
        """Look into each open turn that has gone quiet, ever more rarely. Idle sessions cost nothing."""
        for name in await self.context.engine.read(
            lambda world, _: [s.id for _, s in sessions_of(world, self.name) if s.turn_open and not s.parent]
        ):
            self._look_after(name, FIRST_LOOK, None)
        while True:
            self._new_look = anyio.Event()
            with anyio.move_on_at(min((look.due for look in self._looks.values()), default=math.inf)):
                await self._new_look.wait()
            for name, look in list(self._looks.items()):
                if look.due <= anyio.current_time():
                    await self._look(name, look)

    def _look_after(self, session_id: str, pause: float, pid: int | None) -> None:
        self._looks[session_id] = _Look(anyio.current_time() + pause, pause, pid)
        self._new_look.set()

    async def _look(self, session_id: str, look: _Look) -> None:
        engine = self.context.engine
        path = await engine.read(lambda world, _: (s := session_of(world, session_id)) and s.transcript)
        records = await anyio.to_thread.run_sync(read_tail, Path(path)) if path else []
        gone = look.pid is not None and _process(look.pid, self.name)[0] is None

        def reconcile(tx: Transaction) -> None:
            if self._looks.get(session_id) is not look:
                return  # A hook came meanwhile.
            del self._looks[session_id]
            member, session = tx.world.member_of_session(session_id), session_of(tx.world, session_id)
            if not (member and session) or session.ended:
                return
            scene = Scene(who_is(member, session_id), session, tx.now, may_nudge=False, pid=look.pid)
            found = [scene.ended("lost")] if gone else list(self.unannounced(scene, records))
            if found:
                tx.ingest([*_orphans(member, session, found), *found])
            if session.turn_open:
                self._look_after(session_id, min(2 * look.pause, LONGEST_PAUSE), look.pid)

        await engine.transact(reconcile)


def todo_list(who: Who, items: Sequence[tuple[object, object]]) -> ev.Event:
    """From titles and statuses. A blocked item stays open: a report is how a person hears of it."""
    statuses = {"done": "completed", **{name: name for name in ("in_progress", "completed", "cancelled")}}
    todos = [
        ev.Todo.model_validate(
            {"text": str(text).strip()[:MAX_TEXT], "status": statuses.get(str(status), "pending")}
        )
        for text, status in items
    ]
    return ev.TodosReplaced(**who, todos=fitting(todos))


def read_tail(transcript: Path) -> list[Json]:
    """The last records of a JSON Lines file, newest first."""
    lines, records = [], []
    with suppress(OSError, ValueError):
        if transcript.is_file():
            with transcript.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL))
                lines = file.read(TAIL).splitlines()
    for line in reversed(lines):
        with suppress(ValueError):  # The first and the last may be cut.
            records.append(from_json(line))
    return [record for record in records if isinstance(record, dict)]


def _orphans(member: Member | None, session: Session, events: list[ev.Event]) -> Iterator[ev.Event]:
    """Subagents get no hook when their parent ends or is interrupted."""
    if member and any(
        isinstance(each, ev.SessionEnded)
        or (isinstance(each, ev.TurnSettled) and each.outcome == "interrupted")
        for each in events
    ):
        yield from subagent_ends(member, session.id)


def _process(pid: int | None, program: str) -> tuple[int | None, bool]:
    """The pid if it is the host's on this machine, and whether a person sits at it. No payload says."""
    try:
        arguments = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
        streams = [str(Path(f"/proc/{pid}/fd/{number}").readlink()) for number in (0, 1)]
    except OSError:
        return None, False
    if not any(program in argument for argument in arguments):
        return None, False
    prompted = any(word.partition("=")[0] == "--prompt" or _is_short_p(word) for word in arguments)
    return pid, not prompted and all(stream.startswith(("/dev/pts/", "/dev/tty")) for stream in streams)


def _is_short_p(word: str) -> bool:
    """As in `-p`, `-sp` or `-pPROMPT`."""
    return word.startswith("-") and not word.startswith("--") and "p" in word[1:4]
