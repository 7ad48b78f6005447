"""What came of an action."""

from collections.abc import Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model import decisions as de
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.present.explain import Finding, Kind, explain
from agentwatchd.core.present.words import full_name
from agentwatchd.journal.transaction import Transaction

NudgeEnd = Literal[de.Outcome, "sending", "shadow", "waiting", "dropped", "just_nudged"]
End = Literal[
    NudgeEnd,
    "paused",
    "resumed",
    "not_paused",
    "still_paused",
    "reset",
    "not_tripped",
    "dismissed",
    "nothing_to_dismiss",
    "ignored",
    "unignored",
    "not_ignored",
    "still_ignored",
    "task_changed",
]
_DONE = ("delivered", "paused", "resumed", "reset", "dismissed", "ignored", "unignored", "task_changed")


class Outcome(TypedDict):
    team: str | None  # None if the action is about no one team.
    member: str | None
    outcome: End
    done: bool  # False if it waits, failed or had no effect.
    text: str
    findings: list[Finding]  # Why.
    commands: list[str]  # That undo it, or finish what it could not.
    until: NotRequired[str | None]  # Of a pause.
    still_paused: NotRequired[list[str]]  # After a resume.


def outcome_for(
    subject: Member | Team | None,
    end: End,
    text: str,
    findings: Iterable[Finding] = (),
    commands: Iterable[str] = (),
) -> Outcome:
    team, member = (None, None) if subject is None else names_of(subject)
    return Outcome(
        team=team,
        member=member,
        outcome=end,
        done=end in _DONE,
        text=text,
        findings=list(findings),
        commands=list(commands),
    )


def find(tx: Transaction, team: str, member: str | None) -> Member | Team:
    return find_member(tx.world, team, member) if member else find_team(tx.world, team)


def names_of(subject: Member | Team) -> tuple[str, str | None]:
    return (subject.team.name, subject.name) if isinstance(subject, Member) else (subject.name, None)


def name_of(subject: Member | Team) -> str:
    return full_name(*names_of(subject))


def findings_of(member: Member, now: float, kinds: tuple[Kind, ...]) -> list[Finding]:
    findings = explain(member, now)
    # While a hold lasts, the nudge is not on the clock, and what is on it would mislead.
    on_hold = any(finding["kind"] == "hold" and not finding["at"] for finding in findings)
    return [each for each in findings if each["kind"] in kinds and not (on_hold and each["kind"] == "next")]
