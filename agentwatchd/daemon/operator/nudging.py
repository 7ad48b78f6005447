"""An operator's nudge."""

from collections.abc import Callable

import anyio

from agentwatchd.core.apply.effects import takes_retry
from agentwatchd.core.lookup import find_member
from agentwatchd.core.model import decisions as de
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.state import Member
from agentwatchd.core.present.attention import command_on
from agentwatchd.core.present.explain import Kind
from agentwatchd.core.present.status import can_be_woken
from agentwatchd.core.rules.activation import evaluate
from agentwatchd.daemon.operator.outcome import NudgeEnd, Outcome, findings_of, name_of, names_of, outcome_for
from agentwatchd.journal.engine import Engine, Round
from agentwatchd.journal.transaction import Transaction

PATIENCE = 5.0  # How long `nudge` stays to see a delivery end.
SAME_PRESS = 5.0  # A request this soon after one that was sent is a double click.

# The sentence, and the kinds of finding that give the reason.
_NUDGE_ENDS: dict[NudgeEnd, tuple[str, tuple[Kind, ...]]] = {
    "delivered": ("Nudged {}.", ()),
    "unconfirmed": ("Sent a nudge to {}, but its host did not confirm it.", ()),
    "sending": ("A nudge is on its way to {}; the journal will show how it ends.", ()),
    "shadow": ("A nudge for {} was recorded but not sent, because it is in shadow mode.", ()),
    "waiting": ("The nudge for {} has to wait.", ("hold", "next")),
    "superseded": ("The nudge for {} was called off just before it was sent.", ("state", "hold", "next")),
    "just_nudged": ("{} was nudged a moment ago, so no second nudge was sent.", ()),
    "dropped": ("{} was not nudged.", ("state", "evidence")),
    "undeliverable": ("{} was not nudged.", ("escalation",)),
}


async def nudge(engine: Engine, has_channel: Callable[[Member], bool], team: str, name: str) -> Outcome:
    """Ask for a nudge, and stay a little to see how it ends. A request that is refused changes nothing."""
    watch = _NudgeWatch(name_key(team), name_key(name))

    def request(tx: Transaction) -> Outcome | None:
        member = find_member(tx.world, team, name)
        if member.outstanding and member.outstanding.reason == "manual_retry":
            watch.nudge_id = member.outstanding.id  # A second request would call the first off.
            return None
        if _was_just_nudged(member, tx.now):
            return _nudge_outcome(member, "just_nudged", tx.now)
        if not takes_retry(member, tx.now):
            return _nudge_outcome(member, "dropped", tx.now)
        if why := _why_out_of_reach(member, has_channel):
            text = f"{name_of(member)} was not nudged, because {why}."
            can_attach = member.last_root is not None and member.last_root.host is not None
            commands = [command_on("attach", *names_of(member))] * can_attach
            return outcome_for(member, "undeliverable", text, commands=commands)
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


def _was_just_nudged(member: Member, now: float) -> bool:
    """A request empties the day's count, and only a nudge that may have arrived stays in it."""
    return now - member.retry_requested_at < SAME_PRESS and bool(member.budgets.sent_at)


def _why_out_of_reach(member: Member, has_channel: Callable[[Member], bool]) -> str | None:
    if (root := member.root) is None:  # A member of a team may be given another session.
        return "its session has ended" if member.team.solo else None
    takes_it_at_its_stop = root.run or (root.host and member.busy and member.kept_going)
    if member.team.mode == "shadow" or takes_it_at_its_stop:
        return None
    if not can_be_woken(member):
        return "its session cannot be woken"
    if has_channel(member):
        return None
    return "nothing reaches its session" + ("" if root.host else ": it has no webhook and no open stream")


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
    return outcome_for(member, end, sentence.format(name_of(member)), findings_of(member, now, kinds))
