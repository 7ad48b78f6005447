"""What the hooks leave out, from the earlier hooks, the transcript and the process."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

import anyio

from agentwatchd.dispatch.channel import Channel
from agentwatchd.hosts.qwen.channel import WAKE_UP, InputFile, Waiting, input_file_of
from agentwatchd.hosts.qwen.spec import EXIT_EVENT, HOOK_EVENTS, TRAITS
from agentwatchd.hosts.qwen.transcript import ROW_READER, last_error, missed_stop
from agentwatchd.hosts.qwen.translate import Earlier, QwenHook, reply, translate
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext, Json
from agentwatchd.sessions.bare_hooks import STOP_WAIT, BareHookAdapter, option_of
from agentwatchd.sessions.hooks import FORWARDER_WAITS, Arrival
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.processes import has_exited, identify
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Report
from agentwatchd.sessions.view import SessionView

FAILURE_WAIT = 0.3  # `StopFailure` and the idle hook are sent together, and neither is awaited.
_DRIVEN = ("--acp", "--experimental-acp", "--input-format")  # Another program sends prompt after prompt.


class Qwen(BareHookAdapter[QwenHook]):
    model, events, tool_prefix = QwenHook, HOOK_EVENTS, TRAITS.tool_prefix
    row_reader, reply = ROW_READER, staticmethod(reply)

    def __init__(self, context: HostContext) -> None:
        super().__init__(context)
        self._earlier: Recent[tuple[str, int | None], Earlier] = Recent()  # By session and process.
        self._waiting: dict[str, Waiting] = {}

    async def hook(self, payload: Json, origin: HookOrigin) -> Json:
        if payload.get("hook_event_name") == EXIT_EVENT and not self.context.replaying:
            if session := self.tracker.session(str(payload.get("session_id"))):
                await self._tell_last_error(session)
            return {}
        if payload.get("prompt") != WAKE_UP or self.context.replaying:
            return await super().hook(payload, origin)
        if (message := self._waiting.pop(str(payload.get("session_id")), None)) is None:
            return {"decision": "block", "reason": "That wake-up was late, or meant for another terminal."}
        called_at = anyio.current_time() - origin.age
        refusal = await super().hook(payload, origin)
        if refusal or anyio.current_time() > called_at + FORWARDER_WAITS:
            return refusal
        message.taken.set()
        return {
            "hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": message.text}
        }

    async def updates(self, hook: QwenHook, arrival: Arrival) -> list[Report]:
        known, key = self.tracker.session(hook.session), (hook.session, arrival.origin.pid)
        was_at_screen = bool(known and known.process and known.process.pid == key[1] and not known.headless)
        process = self.process_of(hook, arrival.origin)
        arguments = process.arguments if process else []
        earlier = self._earlier.get(key) or Earlier(
            has_screen=was_at_screen or self.context.replaying,
            launch_mode="" if was_at_screen else option_of(arguments, "--approval-mode") or "",
        )
        if any(word.startswith(_DRIVEN) for word in arguments):
            earlier = earlier._replace(stopping=False)
        if process and (pid := hook.background_shell) and (shell := identify(pid)):
            earlier = earlier._replace(shells=earlier.shells | {shell})
        elif hook.event == "Stop":
            earlier = earlier._replace(shells=frozenset(filterfalse(has_exited, earlier.shells)))
        self._earlier[key] = now = earlier.after(hook)._replace(launch_mode="")
        if hook.falls_idle and known and known.turn_open and not self.context.replaying:
            await anyio.sleep(FAILURE_WAIT)
        transcript = Path(hook.transcript_path) if hook.transcript_path else None
        sighting = self.sighting(hook, arrival.origin, transcript)
        if not now.has_screen:  # `qwen "a prompt"` is headless, even at a terminal.
            sighting = replace(sighting, headless=True)
        elif not sighting.headless and option_of(arguments, "--input-file"):
            sighting = replace(sighting, wakeable=True)
        return await self.reports(hook, arrival, sighting, partial(translate, hook, earlier, self.call_id))

    def unannounced(self, session: SessionView, rows: list[Json]) -> Iterator[seen.Observation]:
        return missed_stop(session, rows, before=self.tracker.now() - STOP_WAIT)

    async def process_exited(self, session: SessionView, witnessed: bool) -> None:
        """A headless process says no goodbye, and does not tell of the error that it exits on."""
        if not session.headless:
            return await super().process_exited(session, witnessed)
        cut_short = session.turn_open and not await self._tell_last_error(session)
        return await self.tracker.tell([session.id], seen.Ended("lost" if cut_short else "closed"))

    async def _tell_last_error(self, session: SessionView) -> bool:
        """Whether its open turn had ended in a provider's error."""
        rows = await self.rows(Path(session.transcript) if session.transcript else None)
        if session.turn_open and (error := last_error(rows)):
            await self.tracker.tell([session.id], seen.Failed(error))
            return True
        return False

    def waker(self, session: SessionView) -> Channel | None:
        return InputFile(session, path, self._waiting) if (path := input_file_of(session)) else None


ADAPTER = Qwen
