"""What a member has left to do, judged from how its last turn ended and from its agenda.

A member whose turns come without an ending is judged by its agenda alone.
"""

from agentwatchd.core.model.state import Member


def owes_agenda(member: Member) -> bool:
    """False for an empty agenda, and for a list that is only left over from a finished request."""
    if not member.agenda.size or member.agenda.has_tasks:
        return member.agenda.size > 0
    root = member.last_root
    if root is None or not root.judged:
        return True
    return member.list_changed and (root.turn_open or root.ending != "done")


def agenda_calls_for_nudge(member: Member) -> bool:
    """A task on a board was assigned on purpose. An open todo is only weak evidence of a stall."""
    root = member.root
    if root is None or not root.judged or member.agenda.has_tasks:
        return member.agenda.size > 0
    if root.ending in ("needs_person", "offers"):
        return member.has_fresh_list and member.team.policy.nudge_after_question
    if root.ending == "unclear":
        return member.has_fresh_list and member.pushed and not awaits_check(member) and member.check is None
    return member.has_fresh_list and root.ending == "progress"


def has_announced(member: Member) -> bool:
    return member.root is not None and member.root.ending == "announces"


def is_pushed_on(member: Member) -> bool:
    return member.root is not None and member.root.ending in ("progress", "offers") and member.pushed


def has_failed_check(member: Member) -> bool:
    return member.check is not None and member.check.state == "failed"


def was_cut_off_at_work(member: Member) -> bool:
    return member.holds.awaits_resume and member.root is not None and member.root.worked


def seems_finished(member: Member) -> bool:
    """Its last turn gave no reason to go on, and no board does. A lead's work includes its team's."""
    root = member.root
    if root is None or root.ending not in ("done", "unclear") or member.holds.awaits_resume:
        return False
    workers = member.team.active.values() if member.lead else (member,)
    return not any(each.agenda.has_tasks for each in workers)


def was_to_go_on(member: Member) -> bool:
    """Whether losing its session between turns loses work too. `run` reports its own."""
    if member.holds.awaits_resume:
        return True
    root = member.root
    if root is None or root.headless or root.run:
        return False
    return member.job is not None or (member.kept_going and has_work_left(member))


def awaits_check(member: Member) -> bool:
    """The operator's definition of done has yet to be run on this turn. `run` runs its own."""
    if member.check is not None or not (member.check_command and member.root) or member.root.run:
        return False
    return member.kept_going and seems_finished(member)


def has_work_left(member: Member) -> bool:
    """Whether it would be nudged if nothing held it."""
    return (
        agenda_calls_for_nudge(member)
        or member.holds.awaits_resume
        or has_announced(member)
        or is_pushed_on(member)
        or has_failed_check(member)
    )


def can_be_asked_to_go_on(member: Member) -> bool:
    """Whether an operator's nudge has anything to be about."""
    root = member.last_root
    unfinished = root is not None and (root.judged or root.host is not None) and root.announces_turns
    if root and root.ending == "done" and root.stopped_by != "told_to_stop":  # Then it only obeyed.
        unfinished = False
    return member.active and bool(member.agenda.size or has_failed_check(member) or unfinished)
