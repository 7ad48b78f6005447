"""Stop hooks that are kept open while a job's nudge may follow, where nothing could wake the session later.

The hook is first answered at once, with a ticket. The forwarder sends that back and waits, again and again,
so a daemon that has died or frozen holds nobody for long.
"""

from dataclasses import dataclass, field

import anyio

from agentwatchd.dispatch.channel import Channel, NotSent, Prompt
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.tracker import Tracker

TICKET = "agentwatchd_wait"
ONE_WAIT, LOOK_EVERY = 20.0, 0.2
PICKUP_WAIT, TURN_WAIT = 2.0, 10.0


@dataclass
class HeldStop(Channel):
    tracker: Tracker
    session: str
    waited_at: float = field(default_factory=anyio.current_time)
    message: str | None = None  # Until the hook has taken it.

    async def send(self, prompt: Prompt) -> None:
        self.message = prompt.text
        try:
            with anyio.move_on_after(PICKUP_WAIT):
                while self.message:  # noqa: ASYNC110
                    await anyio.sleep(LOOK_EVERY)
            if self.message:
                raise NotSent("stop_hook_gone")
        finally:
            self.message = None
        with anyio.fail_after(TURN_WAIT):  # A person may have cancelled the hook's turn meanwhile.
            while self.tracker.nudge_may_follow(self.session):  # noqa: ASYNC110
                await anyio.sleep(LOOK_EVERY)


@dataclass
class HeldStops:
    tracker: Tracker
    _held: Recent[str, HeldStop] = field(default_factory=Recent)

    def channel(self, session_id: str) -> HeldStop | None:
        """None also if its hook has not come back with the ticket."""
        held = self._held.get(session_id)
        return held if held and anyio.current_time() < held.waited_at + PICKUP_WAIT else None

    def hold(self, session_id: str) -> Json:
        """The reply to a stop hook: a ticket, if a nudge may follow."""
        if not self.tracker.nudge_may_follow(session_id):
            return {}
        self._held[session_id] = HeldStop(self.tracker, session_id)
        return {TICKET: session_id}

    async def wait(self, session_id: str, origin: HookOrigin) -> str | Json:
        """The nudge; or else the reply, which is the ticket again while one may still follow."""
        if (held := self._held.get(session_id)) is None:
            return {}
        message = None
        with anyio.move_on_after(ONE_WAIT) as one_wait:
            while self.tracker.nudge_may_follow(session_id):
                if origin.has_hung_up and await origin.has_hung_up():
                    break
                held.waited_at = anyio.current_time()
                if message := held.message:
                    held.message = None
                    break
                await anyio.sleep(LOOK_EVERY)
        if one_wait.cancelled_caught:
            return {TICKET: session_id}
        if self._held.get(session_id) is held:
            del self._held[session_id]
        return message or {}
