"""The outbox's alerts: for each channel, who, and reason, what a person has heard and is yet to hear."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agentwatchd.core.model.decisions import (
    Decision,
    Escalate,
    Evidence,
    Forget,
    News,
    Resolve,
    StuckTask,
    Trip,
)
from agentwatchd.core.model.names import id_part, name_key
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment
from agentwatchd.core.rules.escalation import BREAKER_OPEN
from agentwatchd.core.rules.jobs import NEWS


@dataclass(frozen=True, slots=True)
class Alert:
    id: str
    channel: str
    team: str
    member: str | None
    reason: str
    since: Moment = LONG_AGO
    detail: str | None = None
    snags: list[StuckTask] = field(default_factory=list)
    evidence: Evidence | None = None
    news: News | None = None  # It is told once, and never resolved.
    trouble: str | None = None  # The daemon's own, in words. Such an alert is never stored.
    is_open: bool = True
    untold: int = 0  # How often it was raised since the last message.
    told_open: bool = False  # The last message left it open.
    told_at: Moment = LONG_AGO  # When it was last told as raised.
    changed_at: Moment = LONG_AGO

    def due_at(self, repeat_after: float) -> float:
        """A repeat waits out its interval. The end of what the person knows to be open does not."""
        if self.told_open and not self.is_open:
            return self.changed_at
        return max(self.changed_at, self.told_at + repeat_after) if self.untold else FOREVER

    def after_telling(self, told: "Alert", now: float) -> "Alert":
        """`told` is what the message said, which this may have moved on from."""
        told_at = now if told.untold else self.told_at
        return replace(self, untold=self.untold - told.untold, told_open=told.is_open, told_at=told_at)

    def spent_at(self, repeat_after: float) -> float:
        """When it has nothing left to say or to hold back."""
        return FOREVER if self.is_open or self.untold or self.told_open else self.told_at + repeat_after


def updates(known: dict[str, Alert], decision: Decision, channels: Sequence[str]) -> list[Alert]:
    if isinstance(decision, Forget) and decision.is_whole_team:
        gone = (alert for alert in known.values() if name_key(alert.team) == name_key(decision.team))
        return [replace(alert, is_open=False, told_open=False) for alert in gone]
    if not isinstance(decision, Escalate | Trip | Resolve | News) or getattr(decision, "shadow", False):
        return []
    if isinstance(decision, News) and not NEWS[decision.reason].alerts:
        return []
    reason = BREAKER_OPEN if isinstance(decision, Trip) else decision.reason
    changed = []
    for channel in channels:
        parts = ("alert", channel, name_key(decision.team), name_key(decision.member or ""), reason)
        alert_id = ":".join(map(id_part, parts))
        if isinstance(decision, Resolve):
            if alert := known.get(alert_id):
                changed.append(replace(alert, is_open=False, changed_at=decision.at))
            continue
        alert = known.get(alert_id) or Alert(alert_id, channel, decision.team, decision.member, reason)
        alert = replace(alert, is_open=True, untold=alert.untold + 1, changed_at=decision.at)
        if isinstance(decision, News):
            alert = replace(alert, since=decision.since, news=decision, is_open=False, told_at=LONG_AGO)
        elif isinstance(decision, Trip):
            alert = replace(alert, since=decision.at, detail=decision.reason, evidence=decision.evidence)
        else:
            alert = replace(
                alert,
                since=decision.since,
                detail=decision.detail,
                snags=decision.snags,
                evidence=decision.evidence,
            )
        changed.append(alert)
    return changed
