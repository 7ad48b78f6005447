"""What can be forgotten: with age, or sooner to make room under a limit."""

from collections.abc import Container, Iterator
from itertools import islice
from operator import attrgetter

from agentwatchd.core.model.agenda import finished
from agentwatchd.core.model.decisions import Forget
from agentwatchd.core.model.state import Member, Session, Team
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.roster import Roster

MOST_AT_ONCE = 2000  # Tasks or members in one decision.


def aged(roster: Roster, before: float, now: float) -> Iterator[Forget]:
    """Sessions and members that were gone before that time, and teams that have had nothing to do since."""
    for team in roster.teams.values():
        if team.changed_at < before and _is_finished(team, now):
            yield Forget(at=now, team=team.name)
        else:
            yield from _departed(team, before, now)
            yield from _past_sessions(team, before, now)


def to_make_room(roster: Roster, kind: str, keep: Container[str], now: float) -> Iterator[Forget]:
    """What is over and counts against that limit, the oldest first. Teams in `keep` are not dropped whole."""
    teams = sorted(roster.teams.values(), key=attrgetter("changed_at"))
    if kind == "tasks":
        for team in sorted(teams, key=lambda team: -len(team.board.tasks)):
            board = team.board  # A copy's tasks would only come back, and a dependency would be missed.
            done = (
                id_ for id_, task in board.tasks.items() if finished(task) and id_ not in board.dependents
            )
            if board.source is None and (tasks := list(islice(done, MOST_AT_ONCE))):
                yield Forget(at=now, team=team.name, tasks=tasks)
        return
    for team in teams:
        is_a_copy = team.board.source and not team.solo  # It would be missing until its files next change.
        if not (team.online or is_a_copy or team.key in keep) and _is_finished(team, now):
            yield Forget(at=now, team=team.name)
        elif kind == "members":
            yield from _departed(team, FOREVER, now)
        elif kind == "sessions":
            yield from _past_sessions(team, FOREVER, now, only_ended=True)


def _departed(team: Team, before: float, now: float) -> Iterator[Forget]:
    gone = (
        member.name
        for member in team.members.values()
        if member.left_at is not None
        and member.left_at < before
        and not (
            member.root or member.outstanding or member.escalations or member.key in team.board.by_person
        )
    )
    if names := list(islice(gone, MOST_AT_ONCE)):
        yield Forget(at=now, team=team.name, members=names)


def _past_sessions(team: Team, before: float, now: float, *, only_ended: bool = False) -> Iterator[Forget]:
    for member in team.members.values():
        past = (each for each in member.sessions.values() if _is_past(member, each, before))
        if ids := [each.id for each in past if each.ended or not only_ended]:
            yield Forget(at=now, team=team.name, member=member.name, sessions=ids)


def _is_past(member: Member, session: Session, before: float) -> bool:
    """A replaced session counts too: a host that was killed never says that it ended."""
    last_heard = session.ended_at if session.ended else session.previous_event_at
    matters = session.live or session.id == member.root_id or session.id in member.tripped
    return not matters and (last_heard is None or last_heard < before)


def _is_finished(team: Team, now: float) -> bool:
    """Of a team that is silent. One made up for a session was abandoned with it."""
    members = team.members.values()
    if any(until > now for until in team.pauses.values()):
        return False
    if any(member.outstanding or member.tripped or member.job for member in members):
        return False
    if team.solo:
        return True
    has_work = any(member.agenda.size for member in members)
    return not (team.online or has_work or team.board.unfinished)
