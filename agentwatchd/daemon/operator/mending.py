"""Dealing with what needs a person: a halt, an alert, a task."""

from agentwatchd.core.apply.task_changes import TaskChange, changed_task
from agentwatchd.core.lookup import find_member
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.agenda import finished
from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.present.attention import command_on, incidents
from agentwatchd.core.present.status import open_breakers
from agentwatchd.core.rules.escalation import BREAKER_OPEN, ESCALATIONS
from agentwatchd.core.rules.trips import TRIPS
from agentwatchd.daemon.operator.outcome import Outcome, find, findings_of, name_of, names_of, outcome_for
from agentwatchd.journal.transaction import Transaction


def reset(tx: Transaction, team: str, name: str) -> Outcome:
    """Close a member's breakers, and start their counts again."""
    member = find_member(tx.world, team, name)
    rules = dict.fromkeys(session.breaker.reason for session in open_breakers(member, tx.now))
    tx.ingest([ev.BreakerReset(team=member.team.name, member=member.name)])
    if not rules:
        return outcome_for(member, "not_tripped", f"{name_of(member)} had no open breaker.")
    causes = " and ".join(TRIPS[rule].says for rule in rules if rule)
    text = f"Reset the breaker of {name_of(member)}, which was halted for {causes}."
    return outcome_for(member, "reset", text, findings_of(member, tx.now, ("hold", "next")))


def dismiss(tx: Transaction, team: str, name: str | None, reason: str | None) -> Outcome:
    """Take escalations off the list of what needs a person: a member's, or a board's and its members'."""
    subject = find(tx, team, name)
    meant: list[Member | Team] = [subject, *(subject.members.values() if isinstance(subject, Team) else ())]
    found = [
        (each, open_reason)
        for each in meant
        for open_reason, incident in incidents(each).items()
        if not incident.dismissed and reason in (None, open_reason)
    ]
    if not found:
        return outcome_for(subject, "nothing_to_dismiss", f"{name_of(subject)} has nothing to dismiss.")
    tx.ingest([ev.Dismissed(team=team, member=names_of(each)[1], reason=why) for each, why in found])
    labels = ", ".join(dict.fromkeys(ESCALATIONS[why].label for _, why in found))
    resets = [command_on("reset", *names_of(each)) for each, why in found if why == BREAKER_OPEN]
    text = f"Dismissed for {name_of(subject)}: {labels}." + " That does not lift a halt." * bool(resets)
    return outcome_for(subject, "dismissed", text, commands=resets)


def change_task(tx: Transaction, team: str, change: TaskChange) -> ev.Task:
    task = changed_task(tx.world.team(team), None, change)
    tx.ingest([ev.TaskUpdated(team=team, task=task)])
    return task


def task(tx: Transaction, team_name: str, change: TaskChange) -> Outcome:
    """Change a task, and say how it stands now."""
    changed = change_task(tx, team_name, change)
    team = tx.world.team(team_name)
    assert team
    waits_for = ", ".join(f"#{each}" for each in team.board.waiting_on(changed))
    stands = f"is with {changed.owner or 'nobody'}" + (f", and waits for {waits_for}" if waits_for else "")
    text = f"#{changed.id} {quoted(changed.subject, 80)} {'is finished' if finished(changed) else stands}."
    return outcome_for(team, "task_changed", text)
