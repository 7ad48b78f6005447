"""What changes to tasks, todos and the roster do to agendas, and which of them are progress."""

from collections.abc import Iterable, Iterator

from agentwatchd.core.model.agenda import finished, item_for, owner_of, reviewer_of, under_review
from agentwatchd.core.model.events import Task, Todo
from agentwatchd.core.model.state import Member, Team

Before = dict[Member, tuple[int, int]]  # Each touched member's digest and size before the change.


def change_task(team: Team, task_id: str, task: Task | None, now: float) -> Iterable[Member]:
    """Store or delete a task. Returns the members that it can affect."""
    board, before = team.board, Before()
    old = board.tasks.get(task_id)
    flipped = board.replace(task_id, task)
    if old and task and _substance(old) == _substance(task):
        return ()
    changed = [(task, _concerned(team, task))] if task else []
    if old and (task is None or (old.owner, old.review) != (task.owner, task.review)):
        for member in _concerned(team, old):
            _note(member, before)
            member.agenda.put(task_id, None)
    if task_id in board.dependents and (old is None or task is None or finished(old) != finished(task)):
        board.changed_at.update(dict.fromkeys(board.dependents[task_id], now))
        changed += [(each, _concerned(team, each)) for each in map(board.tasks.__getitem__, flipped)]
    for each, members in changed:
        board.changed_at[each.id] = now
        waiting, broken = board.dependency_state(each)
        for member in members:
            _note(member, before)
            member.agenda.put(each.id, item_for(each, member.key, member.lead, waiting, broken))
    if old and task:
        for member in _advanced(team, old, task):
            member.made_progress(now)
    for member, (digest, size) in before.items():
        _compare(member, digest, size, now)
    return before


def within_reach(team: Team, task_id: str, task: Task | None) -> list[Member | None]:
    """Everyone whom `change_task` may change, and maybe more."""
    board = team.board
    linked = filter(None, (task, *map(board.tasks.get, (task_id, *board.dependents.get(task_id, ())))))
    keys = {key for each in linked for key in (owner_of(each), reviewer_of(each))}
    return [*team.leads.values(), *map(team.members.get, keys)]


def replace_todos(member: Member, todos: tuple[Todo, ...], now: float) -> None:
    (was_done, was_open), (done, still_open) = _tally(member.todos), _tally(todos)
    if done - was_done and still_open < was_open:
        member.made_progress(now)
    digest, size = member.agenda.digest, member.agenda.size
    member.list_changed |= todos != member.todos
    member.todos, member.ticked = todos, member.ticked + len(done - was_done)
    member.agenda.put_todos(todos if member.active else ())
    _compare(member, digest, size, now)


def take_role(member: Member, now: float) -> None:
    """Follow a member's joining, leaving, or becoming or ceasing to be the lead."""
    digest, size = member.agenda.digest, member.agenda.size
    had_lead = bool(member.team.leads)
    build_agenda(member)
    if had_lead and not member.team.leads:
        member.team.leadless_since = now
    _compare(member, digest, size, now)


def build_agenda(member: Member) -> None:
    team, board = member.team, member.team.board
    was_lead = team.leads.pop(member.key, None)
    if member.lead and member.active:
        team.leads[member.key] = member
    for task_id in board.unfinished if member.lead or was_lead else board.by_person.get(member.key, ()):
        task = board.tasks[task_id]
        item = item_for(task, member.key, member.lead, *board.dependency_state(task))
        member.agenda.put(task_id, item if member.active else None)
    member.agenda.put_todos(member.todos if member.active else ())


def _substance(task: Task) -> object:
    return task.status, owner_of(task), task.blocked_by, task.needs_clarification, task.review


def _concerned(team: Team, task: Task) -> list[Member]:
    """Those whose agenda the task can be on."""
    members = list(team.leads.values())
    for key in (owner_of(task), reviewer_of(task)):
        if (member := team.members.get(key)) and member.left_at is None:
            members.append(member)
    return members


def _advanced(team: Team, old: Task, new: Task) -> Iterator[Member]:
    earned: list[tuple[str, Iterable[str]]] = []
    if new.status == "completed" != old.status:
        earned.append(("completed", [owner_of(new) or owner_of(old)]))
    if under_review(old) and new.review and not under_review(new):
        earned.append(("verdict", [reviewer_of(old)]))
    if old.needs_clarification == "lead" != new.needs_clarification:
        earned.append(("clarified", team.leads))
    for kind, keys in earned:
        if team.board.credit(new.id, kind):
            yield from (team.members[key] for key in keys if key in team.members)


def _tally(todos: tuple[Todo, ...]) -> tuple[set[str], int]:
    done = {todo.text for todo in todos if todo.status == "completed"}
    return done, sum(todo.status in ("pending", "in_progress") for todo in todos)


def _note(member: Member, before: Before) -> None:
    before.setdefault(member, (member.agenda.digest, member.agenda.size))


def _compare(member: Member, digest: int, size: int, now: float) -> None:
    if member.agenda.digest == digest:
        return
    member.agenda_changed_at = now
    member.stall, root = None, member.root
    # Rewording its own list clears no obstacle.
    if member.agenda.has_tasks or not (member.agenda.size and root and root.stopped_by == "reported_blocked"):
        member.lease, member.blocked_raised = None, False
        member.unblock()
    member.renew_budget()
    if not size:
        member.overdue_from = now
    if not member.agenda.size:
        member.manual_retry = False
