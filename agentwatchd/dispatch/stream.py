"""Delivery to a plugin or client that holds `/v1/deliveries` open, where the daemon cannot call the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from pydantic import BaseModel

from agentwatchd.core.model.names import name_key
from agentwatchd.dispatch.channel import Channel, HostBusy, NotSent, Prompt, Target
from agentwatchd.dispatch.webhook import payload
from agentwatchd.journal.outbox import HaltOrder

BACKLOG = 1000


class Ack(BaseModel):
    outcome: Literal["delivered", "busy", "failed"] = "delivered"
    result: Any = None


@dataclass(frozen=True)
class Interest:
    """Which deliveries a subscriber takes. What it leaves out does not narrow them."""

    team: str | None = None
    member: str | None = None
    sessions: frozenset[str] = frozenset()
    idempotent: bool = False
    host: str | None = None  # A host's own plugin, which its adapter talks to, names itself instead.
    client: str | None = None

    def covers(self, target: Target) -> bool:
        return (
            self.host is None
            and (self.team is None or name_key(self.team) == name_key(target.team))
            and (self.member is None or name_key(self.member) == name_key(target.member))
            and (not self.sessions or target.session in self.sessions)
        )


@dataclass(slots=True)
class _Call:
    answered: anyio.Event = field(default_factory=anyio.Event)
    ack: Ack | None = None


class Subscriber(Channel):
    def __init__(self, interest: Interest) -> None:
        self.interest, self.idempotent = interest, interest.idempotent
        self.calls: dict[str, _Call] = {}
        self.frames: MemoryObjectReceiveStream[dict[str, object]]
        self._send, self.frames = anyio.create_memory_object_stream[dict[str, object]](BACKLOG)

    async def call(self, kind: str, call_id: str, fields: dict[str, object]) -> Ack:
        """Send one frame and wait for its acknowledgement."""
        try:
            self._send.send_nowait({**fields, "type": kind, "id": call_id})
        except (anyio.WouldBlock, anyio.ClosedResourceError):
            raise NotSent("the subscriber is not reading") from None
        call = self.calls[call_id] = _Call()
        try:
            await call.answered.wait()
        finally:
            self.calls.pop(call_id, None)
        if call.ack is None:
            raise ConnectionError("the subscriber left without acknowledging")
        return call.ack

    async def send(self, prompt: Prompt) -> None:
        ack = await self.call("nudge", prompt.id, payload(prompt))
        if ack.outcome == "busy":
            raise HostBusy
        if ack.outcome == "failed":
            raise NotSent("the subscriber could not deliver it")

    async def halt(self, order: HaltOrder) -> None:
        await self.call("halt", order.id, order.model_dump(include={"team", "member", "session", "reason"}))

    def close(self) -> None:
        self._send.close()
        self.frames.close()
        for call in self.calls.values():
            call.answered.set()


class Subscribers:
    def __init__(self) -> None:
        self._present: list[Subscriber] = []
        self._lately_gone: list[Subscriber] = []

    @contextmanager
    def join(self, interest: Interest) -> Iterator[Subscriber]:
        self._present.append(subscriber := Subscriber(interest))
        try:
            yield subscriber
        finally:
            self._present.remove(subscriber)
            self._lately_gone = [*self._lately_gone[-BACKLOG:], subscriber]
            subscriber.close()

    def present(self, target: Target) -> Subscriber | None:
        return _newest(self._present, target)

    def expected_back(self, target: Target) -> Subscriber | None:
        """One that has left. Sending to it fails, so the delivery is retried while it reconnects."""
        return _newest(self._lately_gone, target)

    def acknowledge(self, call_id: str, ack: Ack) -> bool:
        for subscriber in self._present:
            if call := subscriber.calls.get(call_id):
                call.ack = ack
                call.answered.set()
                return True
        return False


def _newest(subscribers: list[Subscriber], target: Target) -> Subscriber | None:
    return next((each for each in reversed(subscribers) if each.interest.covers(target)), None)
