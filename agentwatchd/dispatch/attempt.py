"""One try at one message: look up, ask the host, revalidate, send."""

from dataclasses import dataclass
from typing import NamedTuple

import anyio

from agentwatchd.core.model.decisions import Outcome
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.rules.activation import Obstacle, obstacle
from agentwatchd.core.world import World
from agentwatchd.dispatch.channel import Channel, HostBusy, NotSent, Prompt
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.outbox import HaltOrder


class Finished(NamedTuple):
    outcome: Outcome
    reason: str = ""
    host_busy: bool = False


class Failed(NamedTuple):
    reason: str


class Postponed(NamedTuple):
    until: float


Result = Finished | Failed | Postponed


@dataclass
class Attempt:
    engine: Engine
    message: Prompt | HaltOrder
    channel: Channel | None
    maybe_sent: bool  # By an earlier attempt; and once `run` returns, by any.

    async def run(self, timeout: float) -> Result:
        try:
            with anyio.fail_after(timeout):
                if isinstance(self.message, HaltOrder):
                    return await self._halt(self.message)
                return await self._deliver(self.message)
        except HostBusy:
            return self._call_off("host_busy", host_busy=True)
        except NotSent as error:
            return Failed(str(error))
        except TimeoutError:
            return Failed("timeout")
        except Exception as error:  # Its text may quote a host, so only its kind is kept.
            return Failed(type(error).__name__)

    async def _halt(self, order: HaltOrder) -> Result:
        if not await self.engine.read(lambda world, now: _still_to_halt(world, order, now)):
            return Finished("superseded", "no_longer_due")
        if self.channel:
            await self.channel.halt(order)
        return Finished("delivered")

    async def _deliver(self, prompt: Prompt) -> Result:
        channel = self.channel
        if channel and self.maybe_sent:
            arrived = await channel.look_up(prompt)
            if arrived:
                return Finished("delivered")
            if arrived is None and not channel.idempotent:
                return Finished("unconfirmed", "outcome_unknown")
            self.maybe_sent = arrived is None
        if stop := await self._revalidate(prompt):
            return stop
        if channel is None:
            return Finished("unconfirmed" if self.maybe_sent else "undeliverable", "no_channel")
        await channel.prepare(prompt)
        if stop := await self._revalidate(prompt):  # Asking the host took time.
            return stop
        maybe_sent_before, self.maybe_sent = self.maybe_sent, True
        try:
            await channel.send(prompt)
        except (NotSent, HostBusy):
            self.maybe_sent = maybe_sent_before
            raise
        return Finished("delivered")

    async def _revalidate(self, prompt: Prompt) -> Result | None:
        def look(world: World, now: float) -> Obstacle | None:
            return obstacle(world.member(prompt.team, prompt.member), prompt.id, now)

        await self.engine.catch_up(name_key(prompt.team), prompt.session)
        if (found := await self.engine.read(look)) is None:
            return None
        return Postponed(found.until) if found.until < FOREVER else self._call_off(found.reason)

    def _call_off(self, reason: str, host_busy: bool = False) -> Finished:
        """A message that may have arrived is not refunded: it may be the very cause of the change."""
        return Finished("unconfirmed" if self.maybe_sent else "superseded", reason, host_busy)


def _still_to_halt(world: World, order: HaltOrder, now: float) -> bool:
    member = world.member(order.team, order.member)
    session = member.sessions.get(order.session) if member else None
    if member is None or session is None:
        return False
    return session.breaker.open_until > now or order.reason in member.escalations
