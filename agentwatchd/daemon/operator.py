"""What an operator can do. Each action says what came of it, in the same words for a command and a button."""

from collections.abc import Iterable
from typing import Literal, NotRequired

import anyio
from typing_extensions import TypedDict

from agentwatchd.core.apply.effects import takes_retry
from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model import decisions as de
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import LONG_AGO, format_duration, rfc3339
from agentwatchd.core.present.explain import Finding, Kind, command_for, explain
from agentwatchd.core.present.status import open_breakers
from agentwatchd.core.present.words import full_name
from agentwatchd.core.rules.activation import evaluate
from agentwatchd.core.rules.trips import TRIPS
from agentwatchd.journal.engine import Engine, Round
from agentwatchd.journal.transaction import Transaction

PATIENCE = 5.0  # How long `nudge` stays to see a delivery end.

NudgeEnd = Literal[de.Outcome, "sending", "shadow", "waiting", "dropped"]
End = Literal[NudgeEnd, "paused", "resumed", "not_paused", "still_paused", "reset", "not_tripped"]
_DONE = ("delivered", "paused", "resumed", "reset")
# The sentence, and the kinds of finding that give the reason.
_NUDGE_ENDS: dict[NudgeEnd, tuple[str, tuple[Kind, ...]]] = {
    "delivered": ("Nudged {}.", ()),
    "unconfirmed": ("Sent a nudge to {}, but its host did not confirm it.", ()),
    "sending": ("A nudge is on its way to {}; the journal will show how it ends.", ()),
    "shadow": ("A nudge for {} was recorded but not sent, because its team is in shadow mode.", ()),
    "waiting": ("The nudge for {} has to wait.", ("hold", "next")),
    "superseded": ("The nudge for {} was called off just before it was sent.", ("state", "hold", "next")),
    "dropped": ("{} was not nudged.", ("state", "evidence")),
    "undeliverable": ("{} was not nudged.", ("escalation",)),
}


class Outcome(TypedDict):
    team: str
    member: str | None
    outcome: End
    done: bool  # False if it waits, failed or had no effect.
    text: str
    findings: list[Finding]  # Why.
    commands: list[str]  # That undo it, or finish what it could not.
    until: NotRequired[str | None]  # Of a pause.
    still_paused: NotRequired[list[str]]  # After a resume.


async def nudge(engine: Engine, team: str, name: str) -> Outcome:
    """Ask for a nudge, and stay a little to see how it ends. A request that is refused changes nothing."""
    watch = _NudgeWatch(name_key(team), name_key(name))

    def request(tx: Transaction) -> Outcome | None:
        member = find_member(tx.world, team, name)
        if not takes_retry(member, tx.now):
            return _nudge_outcome(member, "dropped", tx.now)
        if member.outstanding and member.outstanding.reason == "manual_retry":
            watch.nudge_id = member.outstanding.id  # A second request would call the first off.
            return None
        tx.ingest([ev.NudgeRequested(team=member.team.name, member=member.name)])
        is_imminent = evaluate(member, tx.now).due_at < tx.now + PATIENCE - 1
        return None if is_imminent else _nudge_outcome(member, "waiting", tx.now)

    engine.listeners.append(watch.hear)
    try:
        if outcome := await engine.transact(request):
            return outcome
        with anyio.move_on_after(PATIENCE):
            await watch.ended.wait()
    finally:
        engine.listeners.remove(watch.hear)
    end = watch.end or ("sending" if watch.nudge_id else "waiting")
    return await engine.read(lambda world, now: _nudge_outcome(find_member(world, team, name), end, now))


class _NudgeWatch:
    """Follows one member's manual nudge from its decision to its delivery."""

    def __init__(self, team_key: str, member_key: str) -> None:
        self._keys = team_key, member_key
        self.nudge_id: str | None = None
        self.end: NudgeEnd | None = None
        self.ended = anyio.Event()

    def hear(self, done: Round) -> None:
        for decision in done.transaction.decisions:
            match decision:
                case de.Nudge(reason="manual_retry") if self._is_its(decision):
                    self.nudge_id = decision.id
                    self.end = self.end or ("shadow" if decision.shadow else None)
                case de.Delivery() if decision.id == self.nudge_id:
                    self.end = self.end or decision.outcome
        if self.end:
            self.ended.set()

    def _is_its(self, decision: de.Nudge) -> bool:
        return (name_key(decision.team), name_key(decision.member)) == self._keys


def _nudge_outcome(member: Member, end: NudgeEnd, now: float) -> Outcome:
    sentence, kinds = _NUDGE_ENDS[end]
    text = sentence.format(full_name(member.team.name, member.name))
    return _outcome(member.team, member, end, text, _findings(member, now, kinds))


def pause(tx: Transaction, team_name: str, name: str | None, duration: float | None) -> Outcome:
    """Hold back nudges and alerts for a member, or without a name for its whole team."""
    team, member = _find(tx, team_name, name)
    name, until = member.name if member else None, tx.now + duration if duration else None
    tx.ingest([ev.Paused(team=team.name, member=name, until=until)])
    who = full_name(team.name, name) if member else f"team {team.name}"
    text = f"Paused {who} {f'for {format_duration(duration)}' if duration else 'until it is resumed'}."
    if member and _has_pause(team, None, tx.now):
        text += " Its team is paused as well."
    outcome = _outcome(team, member, "paused", text, to_resume=[name])
    outcome["until"] = rfc3339(until) if until else None
    return outcome


def resume(tx: Transaction, team_name: str, name: str | None) -> Outcome:
    """End the pause of a member or a team. A team of one also stands for its member."""
    team, member = _find(tx, team_name, name)
    meant = [member] if member or len(team.members) != 1 else [None, *team.members.values()]
    paused = [each for each in meant if _has_pause(team, each, tx.now)]
    tx.ingest([ev.Resumed(team=team.name, member=each.name if each else None) for each in paused])
    who = full_name(team.name, member.name if member else None)
    end: End = "resumed" if paused else "not_paused"
    text = f"Resumed {who}." if paused else f"{who} was not paused."
    others = [None] if member else team.members.values()
    remaining = [each.name if each else None for each in others if _has_pause(team, each, tx.now)]
    if remaining and member:
        end, text = "still_paused", f"{who} is still paused, because its whole team is."
    elif remaining:
        text += " Members that were paused one by one are still paused."
    outcome = _outcome(team, member, end, text, to_resume=remaining)
    outcome["still_paused"] = [full_name(team.name, each) for each in remaining]
    return outcome


def reset(tx: Transaction, team_name: str, name: str) -> Outcome:
    """Close a member's breakers, and start their counts again."""
    member = find_member(tx.world, team_name, name)
    team, who = member.team, full_name(member.team.name, member.name)
    rules = dict.fromkeys(session.breaker.reason for session in open_breakers(member, tx.now))
    tx.ingest([ev.BreakerReset(team=team.name, member=member.name)])
    if not rules:
        return _outcome(team, member, "not_tripped", f"{who} had no open breaker.")
    causes = " and ".join(TRIPS[rule].says for rule in rules if rule)
    text = f"Reset the breaker of {who}, which was halted for {causes}."
    return _outcome(team, member, "reset", text, _findings(member, tx.now, ("hold", "next")))


def _find(tx: Transaction, team: str, name: str | None) -> tuple[Team, Member | None]:
    return find_team(tx.world, team), find_member(tx.world, team, name) if name else None


def _has_pause(team: Team, member: Member | None, now: float) -> bool:
    """Whether the member, or without one the team, is paused in its own right."""
    return team.pauses.get(member.key if member else WHOLE_TEAM, LONG_AGO) > now


def _findings(member: Member, now: float, kinds: tuple[Kind, ...]) -> list[Finding]:
    findings = explain(member, now)
    # While a hold lasts, the nudge is not on the clock, and what is on it would mislead.
    on_hold = any(finding["kind"] == "hold" and not finding["at"] for finding in findings)
    return [each for each in findings if each["kind"] in kinds and not (on_hold and each["kind"] == "next")]


def _outcome(
    team: Team,
    member: Member | None,
    end: End,
    text: str,
    findings: Iterable[Finding] = (),
    to_resume: Iterable[str | None] = (),
) -> Outcome:
    return Outcome(
        team=team.name,
        member=member.name if member else None,
        outcome=end,
        done=end in _DONE,
        text=text,
        findings=list(findings),
        commands=[command for name in to_resume if (command := command_for("resume", team.name, name))],
    )
