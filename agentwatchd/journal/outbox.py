"""What is decided and not yet delivered. An entry is written in the commit that holds its decision."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from agentwatchd.core.apply.clock_jumps import moved
from agentwatchd.core.model.decisions import (
    Check,
    Decision,
    Escalate,
    MemberFact,
    Notice,
    Nudge,
    Stall,
    Trip,
    Woke,
)
from agentwatchd.core.model.names import id_part, name_key
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import LONG_AGO, Moment
from agentwatchd.journal.alerts import Alert, updates
from agentwatchd.journal.store import Changes, OutboxRow


class HaltOrder(MemberFact):
    type: Literal["halt"] = "halt"
    id: str
    session: str
    reason: str


Message = Nudge | Notice | HaltOrder


@dataclass(slots=True)
class Entry:
    message: Annotated[Message, Field(discriminator="type")]
    not_before: Moment = LONG_AGO
    attempts: int = 0
    lease: int = 0  # Rises with each claim, so that a worker can tell whether it still holds it.
    lease_until: Moment = LONG_AGO
    maybe_sent: bool = False  # An attempt has begun whose outcome nobody knows.

    @property
    def kind(self) -> str:
        return "nudge" if isinstance(self.message, Notice) else self.message.type


ALERT, CHECK = "alert", "check"
_ENTRY, _ALERT = TypeAdapter(Entry), TypeAdapter(Alert)


class Outbox:
    def __init__(self, saved: Iterable[tuple[str, str]] = ()) -> None:
        self.entries: dict[str, Entry] = {}
        self.alerts: dict[str, Alert] = {}
        self.checks: dict[str, Check] = {}
        self._changed: dict[str, None] = {}
        for kind, text in saved:
            if kind == ALERT:
                self.put_alert(_ALERT.validate_json(text))
            elif kind == CHECK:
                self._put_check(Check.model_validate_json(text))
            else:
                self.put(_ENTRY.validate_json(text))
        self._changed.clear()

    def follow(self, decision: Decision, alert_channels: Sequence[str], member: Member | None = None) -> None:
        if type(decision) is Stall:  # The commonest by far, and nobody is sent anything for it.
            return
        if isinstance(decision, Woke) and decision.away < 0:
            for items in (self.entries, self.alerts):
                moved(items, decision.away)
                self._changed.update(dict.fromkeys(items))
        if isinstance(decision, Check):
            self._put_check(decision)
        for message in _messages_for(decision):
            self.put(Entry(message))
        for alert in updates(self.alerts, decision, alert_channels, member):
            self.put_alert(alert)

    def put(self, entry: Entry) -> None:
        self.entries[entry.message.id] = entry
        self._changed[entry.message.id] = None

    def put_alert(self, alert: Alert) -> None:
        self.alerts[alert.id] = alert
        self._changed[alert.id] = None

    def _put_check(self, check: Check) -> None:
        self.checks[check.id] = check
        self._changed[check.id] = None

    def drop(self, item_id: str) -> None:
        self.entries.pop(item_id, None)
        self.alerts.pop(item_id, None)
        self.checks.pop(item_id, None)
        self._changed[item_id] = None

    def write_into(self, changes: Changes) -> None:
        for item_id in self._changed:
            if entry := self.entries.get(item_id):
                changes.entries.append(_row(entry.message, entry.kind, _ENTRY.dump_json(entry)))
            elif alert := self.alerts.get(item_id):
                changes.entries.append(_row(alert, ALERT, _ALERT.dump_json(alert)))
            elif check := self.checks.get(item_id):
                changes.entries.append(_row(check, CHECK, check.model_dump_json().encode()))
            else:
                changes.dropped_entries.append(item_id)
        self._changed.clear()


def _row(item: Message | Alert | Check, kind: str, text: bytes) -> OutboxRow:
    return item.id, kind, name_key(item.team), name_key(item.member or ""), text.decode()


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
