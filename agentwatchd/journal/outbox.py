"""What is decided and not yet delivered. An entry is written in the commit that holds its decision."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from agentwatchd.core.decisions import Decision, Escalate, MemberFact, Notice, Nudge, Trip
from agentwatchd.core.names import id_part, name_key
from agentwatchd.core.times import LONG_AGO
from agentwatchd.journal.store import Changes


class HaltOrder(MemberFact):
    type: Literal["halt"] = "halt"
    id: str
    session: str
    reason: str


Message = Nudge | Notice | HaltOrder


@dataclass(slots=True)
class Entry:
    message: Annotated[Message, Field(discriminator="type")]
    not_before: float = LONG_AGO
    attempts: int = 0
    lease: int = 0  # Rises with each claim, so that a worker can tell whether it still holds it.
    lease_until: float = LONG_AGO
    maybe_sent: bool = False  # An attempt has begun whose outcome nobody knows.

    @property
    def kind(self) -> str:
        return "nudge" if isinstance(self.message, Notice) else self.message.type


_ENTRY = TypeAdapter(Entry)


class Outbox:
    def __init__(self, saved: Iterable[str] = ()) -> None:
        self.entries = {entry.message.id: entry for entry in map(_ENTRY.validate_json, saved)}
        self._changed: dict[str, None] = {}

    def follow(self, decision: Decision) -> None:
        for message in _messages_for(decision):
            self.put(Entry(message))

    def put(self, entry: Entry) -> None:
        self.entries[entry.message.id] = entry
        self._changed[entry.message.id] = None

    def drop(self, message_id: str) -> None:
        del self.entries[message_id]
        self._changed[message_id] = None

    def write_into(self, changes: Changes) -> None:
        for message_id in self._changed:
            if entry := self.entries.get(message_id):
                team, member = name_key(entry.message.team), name_key(entry.message.member or "")
                changes.entries.append(
                    (message_id, entry.kind, team, member, _ENTRY.dump_json(entry).decode())
                )
            else:
                changes.dropped_entries.append(message_id)
        self._changed.clear()


def _messages_for(decision: Decision) -> Iterator[Message]:
    match decision:
        case Notice() | Nudge(shadow=False, inline=False):
            yield decision
        case Trip(shadow=False):
            yield _halt(decision, decision.session)
        case Escalate():
            yield from (_halt(decision, session) for session in decision.abort)


def _halt(cause: Trip | Escalate, session: str) -> HaltOrder:
    halt_id = ":".join(map(id_part, ("halt", cause.team, cause.member or "", session, f"{cause.at:.4f}")))
    return HaltOrder(
        at=cause.at, team=cause.team, member=cause.member, id=halt_id, session=session, reason=cause.reason
    )
