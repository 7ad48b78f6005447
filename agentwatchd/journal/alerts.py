"""The outbox's alerts: for each channel, who, and reason, what a person has heard and is yet to hear."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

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
from agentwatchd.core.model.events import Dismissed
from agentwatchd.core.model.names import id_part, name_key
from agentwatchd.core.model.state import Member
from agentwatchd.core.model.times import FOREVER, LONG_AGO, Moment
from agentwatchd.core.rules import work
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
    capped_job: News | None = None  # The end of the job whose cap this halt keeps.
    trouble: str | None = None  # The daemon's own, in words. Such an alert is never stored.
    is_open: bool = True
    unmended: Literal["dismissed", "left"] | None = None  # Why it ended, if not because all is well again.
    raised_on: Sequence[str] = ()  # All the channels that there were.
    untold: int = 0  # How often it was raised since the last message.
    told_open: bool = False  # The last message left it open.
    told_at: Moment = LONG_AGO  # When it was last told as raised.
    changed_at: Moment = LONG_AGO

    @property
    def is_resolved(self) -> bool:
        return not (self.is_open or self.news or self.unmended)

    def due_at(self, repeat_after: float) -> float:
        """A repeat waits out its interval. The end of what the person knows to be open does not."""
        if self.told_open and not self.is_open:
            return self.changed_at
        return max(self.changed_at, self.told_at + repeat_after) if self.untold else FOREVER

    def after_telling(self, told: "Alert", now: float) -> "Alert":
        """`told` is what the message said, which this may have moved on from."""
        return replace(
            self,
            untold=max(self.untold - told.untold, 0),
            told_open=told.is_open and not self.unmended,
            told_at=now if told.untold and not self.news else self.told_at,
        )

    def spent_at(self, repeat_after: float) -> float:
        """When it has nothing left to say or to hold back."""
        return FOREVER if self.is_open or self.untold or self.told_open else self.told_at + repeat_after

    def moved_to(self, channel: str, channels: Sequence[str]) -> "Alert":
        """The same for a channel that has heard nothing of it."""
        own_id = alert_id(channel, self.team, self.member, self.reason, self.news)
        return replace(
            self, id=own_id, channel=channel, raised_on=channels, told_open=False, told_at=LONG_AGO
        )


def alert_id(channel: str, team: str, member: str | None, reason: str, news: News | None = None) -> str:
    """Each piece of news has its own, so that none takes the place of an earlier one."""
    parts = ("alert", channel, name_key(team), name_key(member or ""), reason)
    return ":".join(map(id_part, (*parts, f"{news.at:.4f}") if news else parts))


def updates(
    known: dict[str, Alert], decision: Decision, channels: Sequence[str], member: Member | None
) -> list[Alert]:
    """The alerts that a decision makes or changes. `member` is the one that it is about, as it is now."""
    match decision:
        case Forget() if decision.is_whole_team:
            team = name_key(decision.team)
            return [
                _ended(each, "left")
                for each in known.values()
                if each.is_open and name_key(each.team) == team
            ]
        case Resolve():
            unmended: Literal["left"] | None = None if _is_mended(member, decision.reason) else "left"
            ended = _open_ones(known, channels, decision.team, decision.member, decision.reason)
            return [replace(_ended(each, unmended), changed_at=decision.at) for each in ended]
        case News(shadow=False) if not NEWS[decision.reason].alerts:
            halts = _open_ones(known, channels, decision.team, decision.member, BREAKER_OPEN)
            return [replace(each, capped_job=decision) for each in halts if each.detail == "spend"]
        case News(shadow=False) | Escalate(shadow=False) | Trip(shadow=False):
            return [raised(known, decision, channel, channels) for channel in channels]
    return []


def dismissals(known: dict[str, Alert], event: Dismissed, channels: Sequence[str]) -> list[Alert]:
    """The person has seen it, so nothing more is said of it."""
    dismissed = _open_ones(known, channels, event.team, event.member, event.reason)
    return [replace(_ended(each, "dismissed"), untold=0) for each in dismissed]


def raised(
    known: dict[str, Alert], decision: Escalate | Trip | News, channel: str, channels: Sequence[str]
) -> Alert:
    reason = BREAKER_OPEN if isinstance(decision, Trip) else decision.reason
    news = decision if isinstance(decision, News) else None
    own_id = alert_id(channel, decision.team, decision.member, reason, news)
    alert = known.get(own_id) or Alert(own_id, channel, decision.team, decision.member, reason)
    alert = replace(
        alert,
        is_open=not news,
        unmended=None,
        capped_job=None,
        raised_on=channels,
        untold=alert.untold + 1,
        changed_at=decision.at,
    )
    if isinstance(decision, News):
        return replace(alert, since=decision.since, news=news)
    if isinstance(decision, Trip):
        return replace(alert, since=decision.at, detail=decision.reason, evidence=decision.evidence)
    return replace(
        alert, since=decision.since, detail=decision.detail, snags=decision.snags, evidence=decision.evidence
    )


def _open_ones(
    known: dict[str, Alert], channels: Sequence[str], team: str, member: str | None, reason: str
) -> list[Alert]:
    found = (known.get(alert_id(channel, team, member, reason)) for channel in channels)
    return [alert for alert in found if alert and alert.is_open]


def _ended(alert: Alert, unmended: Literal["dismissed", "left"] | None) -> Alert:
    return replace(alert, is_open=False, unmended=unmended, told_open=alert.told_open and not unmended)


def _is_mended(member: Member | None, reason: str) -> bool:
    """False where the cause ended only because the member, or its session, is gone."""
    if member is None or (member.active and member.root):
        return True
    if reason == "member_offline":
        return member.active and not work.owes_agenda(member)
    return member.active and member.root_id is None
