"""The way of every command hook: validate it, journal what it shows, and reply while its host still waits."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import anyio
from pydantic import BaseModel, ConfigDict, Field

from agentwatchd.core.model.decisions import Halt, Nudge, Warn
from agentwatchd.core.model.names import Name, Text
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import Adapter, HostContext, Json
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.processes import HostProcess, find_host_process
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.tracker import COMMIT_MARGIN
from agentwatchd.sessions.updates import Report, Sighting, Translate, Update
from agentwatchd.sessions.view import SessionView

FORWARDER_WAITS = 0.9  # Of its one second, which leaves time for the reply to reach it.
LATE = 0.1  # Seconds. Below this, a hook's age is mostly the coarseness of its clock.


class Hook(BaseModel):
    """The fields that every host's payloads have."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    event: str = Field(alias="hook_event_name")
    session_id: Name
    cwd: Text | None = None
    transcript_path: Text | None = None
    prompt: str = ""
    tool_input: Any = None

    @property
    def session(self) -> str:
        """Of the agent that sent it, which may be a subagent of `session_id`."""
        return self.session_id

    @property
    def at(self) -> float | None:
        """By the host's clock, where the payload says."""
        return None


H = TypeVar("H", bound=Hook)


class Arrival(NamedTuple):
    """A hook's circumstances."""

    origin: HookOrigin
    at: float | None  # A hook that waited in a queue keeps its own time, or a backlog would be a storm.
    reply_by: float

    def report(self, sighting: Sighting, translate: Translate) -> Report:
        def untyped(session: SessionView) -> Iterable[seen.Observation]:
            return (
                replace(each, sender="host") if type(each) is seen.Prompt else each
                for each in translate(session)
            )

        if self.origin.pane:
            sighting = replace(sighting, pane=self.origin.pane)
        return Report(sighting, translate if self.origin.typed else untyped, self.at, self.reply_by)


class HookAdapter(Adapter, Generic[H]):
    """A host supplies its payload's model, `updates` and `reply`."""

    model: type[H]
    events: ClassVar[Container[str]]
    stop_event: ClassVar[str] = "Stop"

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._processes: Recent[tuple[int, str], HostProcess | None] = Recent()

    async def updates(self, hook: H, arrival: Arrival) -> Iterable[Update]:
        """What the hook shows. Files are read here, and not by what it returns."""
        raise NotImplementedError

    def reply(self, hook: H, answer: Halt | Nudge | Warn) -> Json:
        raise NotImplementedError

    def parse(self, payload: Json) -> H | None:
        """None for a hook that tells nothing."""
        if payload.get("hook_event_name") not in self.events:
            self.context.skipped += 1
            return None
        self.context.count_unknown_fields(payload)
        return self.model.model_validate(payload)

    def watches(self, cwd: str | None) -> bool:
        return self.context.covers(cwd)

    async def hook(self, payload: Json, origin: HookOrigin) -> Json:
        if (hook := self.parse(payload)) is None:
            return {}
        if not (origin.run or self.watches(hook.cwd) or self.tracker.session(hook.session_id)):
            return {}
        updates = await self.updates(hook, await self._arrival(hook, origin))
        answer = (await self.tracker.apply(updates, hook.session_id, hurried=True)).get(hook.session)
        return self.reply(hook, answer) if answer else {}

    def process_of(self, hook: H, origin: HookOrigin) -> HostProcess | None:
        """The host's process, if it can be seen from here."""
        if origin.pid is None:
            return None
        if (key := (origin.pid, hook.session_id)) not in self._processes:
            self._processes[key] = find_host_process(origin.pid, self.tracker.host)
        return self._processes[key]

    async def _arrival(self, hook: H, origin: HookOrigin) -> Arrival:
        called_at = self.tracker.now() - origin.age
        at = hook.at or (called_at if origin.age > LATE else None)
        if hook.event != self.stop_event:
            return Arrival(origin, at, LONG_AGO)
        if not origin.age_is_exact:
            called_at = min(called_at, hook.at or called_at)
            if origin.has_hung_up:
                await anyio.sleep(0.002)  # A closed connection shows only after its request has been read.
                called_at = LONG_AGO if await origin.has_hung_up() else called_at
        return Arrival(origin, at, called_at + FORWARDER_WAITS - COMMIT_MARGIN)
