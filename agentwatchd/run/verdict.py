"""A run's exit code, and the words that explain it."""

from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.times import format_duration
from agentwatchd.dispatch.check_process import CheckResult
from agentwatchd.run.output import say
from agentwatchd.run.watch import HALFWAY, REPORTED, Record, Session

TRIPPED, UNFINISHED, UNSUPERVISED = 90, 91, 92


def halted_session(sessions: list[Session], signalled: bool) -> Session | None:
    """A halted subagent is its parent's to deal with."""
    halted = (each for each in sessions if each.trip and (signalled or (each.is_root and not each.overruled)))
    return next(halted, None)


def verdict(
    code: int, members: list[tuple[Session, Record]], checked: CheckResult | None, seconds: float
) -> int:
    """For a run that was not halted. Each member comes with its last session."""
    passed = checked is not None and checked.outcome == "passed"
    is_unfinished = False
    for session, member in members:
        if member["mode"] == "shadow":
            continue
        if session.outcome == "fatal":
            say(f"{session.name} ended in an error that resuming cannot mend ({session.errors[-1]})")
        if not code:
            is_unfinished |= _left_work(session, member, passed)
    if checked:
        own = (each for session, member in members for each in member["sessions"] if each["id"] == session.id)
        facts = [
            f"after {format_duration(seconds)}",
            *(each["spend"]["text"] for each in own if each["spend"]),
        ]
        _tell_of(checked, f" ({'; '.join(facts)})")
    return code or (UNFINISHED if is_unfinished or (checked and not passed) else 0)


def _left_work(session: Session, member: Record, passed: bool) -> bool:
    """Says what it left, if anything."""
    if session.planning:  # The plan is the result, and its steps are not meant to be taken yet.
        return False
    if session.ending == "needs_person":
        say(f"{session.name} ended on something that it needs from a person; see its answer")
    elif session.ending == "degenerate":
        say(f"{session.name} ended on a reply that repeats itself")
    is_done = passed or (session.ending == "done" and member["state"] not in REPORTED)
    if member["tasks"] or (member["agenda"] and not is_done):
        blocked = f"; blocked on {quoted(member['note'] or '')}" if member["state"] == "blocked" else ""
        say(f"{session.name} left work unfinished: {_titles(member['agenda'])}{blocked}")
        return True
    if member["agenda"]:
        say(f"{session.name} is done, but did not tick off: {_titles(member['agenda'])}")
    elif not is_done and session.ending in HALFWAY and not session.is_held:
        say(f"{session.name} stopped halfway")
        return True
    return not passed and (bool(session.errors) or session.ending == "degenerate")


def _titles(agenda: list[Record]) -> str:
    titles = ", ".join(quoted(item["subject"] or item["task"], 60) for item in agenda[:5])
    return titles + (f" and {len(agenda) - 5} more" if len(agenda) > 5 else "")


def _tell_of(checked: CheckResult, time_and_spend: str) -> None:
    if checked.outcome == "passed":
        say(f"the check passed{time_and_spend}")
    elif checked.outcome == "unstartable":
        say("the check could not be started", checked.output)
    else:
        say(f"the work is not done: the check {checked.failure}{time_and_spend}", checked.output)
