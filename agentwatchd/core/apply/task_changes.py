"""Changes that members and operators make to a board that the daemon owns."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agentwatchd.core.model.agenda import finished, owner_of, reviewer_of, under_review
from agentwatchd.core.model.board import Board
from agentwatchd.core.model.events import MAX_LIST, Review, Task
from agentwatchd.core.model.names import Label, Text, name_key, printable, quoted
from agentwatchd.core.model.state import Member, Team
from agentwatchd.errors import Conflict, NotFound, UserError

Action = Literal[
    "create",
    "assign",
    "claim",
    "start",
    "complete",
    "block",
    "unblock",
    "clarify",
    "request_review",
    "start_review",
    "approve",
    "request_changes",
]


class TaskChange(BaseModel):
    action: Action
    task_id: Label = Field("", description="Needed by every action but create.")
    subject: Text = Field("", description="For create.")
    owner: Label = Field("", description="For create and assign.")
    blocked_by: Annotated[list[Label], Field(max_length=MAX_LIST)] = Field(
        [], description="For create, block and unblock: ids of the tasks that must finish first."
    )
    reviewer: Label = Field("", description="For request_review; on complete, it asks for a review too.")
    note: Text = Field("", description="For request_changes: what to change. For clarify: the answer.")


def require_own_board(team: Team | None) -> None:
    if team and team.board.source:
        raise Conflict(
            f"the board of {quoted(team.name)} is a copy; change it in {printable(team.board.source)}"
        )


def changed_task(team: Team | None, actor: Member | None, change: TaskChange) -> Task:
    """The task as it is after the change. The operator is no member, and may change any task."""
    require_own_board(team)
    edit = _Edit(team, team.board if team else Board(), actor, change)
    if change.action == "create":
        return edit.create()
    if not change.task_id:
        raise UserError(f"{change.action} needs the id of a task")
    task = edit.existing(change.task_id)
    if finished(task) and change.action not in ("complete", "request_review"):
        raise Conflict(f"task {quoted(task.id)} is finished")
    update = getattr(edit, change.action)(task)
    return replace(task, **update | ({"note": change.note} if change.note else {}))


@dataclass
class _Edit:
    """One method per action, which returns the fields that change."""

    team: Team | None
    board: Board
    actor: Member | None
    change: TaskChange

    def create(self) -> Task:
        change, tasks = self.change, self.board.tasks
        if not change.subject.strip():
            raise UserError("a new task needs a subject")
        task_id = change.task_id.strip() or next(str(n) for n in count(len(tasks) + 1) if str(n) not in tasks)
        if task_id in tasks:
            raise Conflict(f"there is already a task {quoted(task_id)}")
        return Task(
            id=task_id,
            subject=change.subject,
            status="pending",
            owner=self._teammate(change.owner) if change.owner else None,
            blocked_by=tuple(self.existing(each).id for each in change.blocked_by),
        )

    def assign(self, task: Task) -> dict[str, object]:
        if self.actor and not self.actor.lead and owner_of(task) not in ("", self.actor.key):
            raise Conflict(f"task {quoted(task.id)} belongs to {quoted(task.owner or '')}; ask the lead")
        return {"owner": self._teammate(self.change.owner) if self.change.owner else None}

    def claim(self, task: Task) -> dict[str, object]:
        """Refuses another's task. Every action of an owner starts with it."""
        if self.actor is None:
            return {}
        if owner_of(task) not in ("", self.actor.key):
            raise Conflict(f"task {quoted(task.id)} already belongs to {quoted(task.owner or '')}")
        return {"owner": self.actor.name}

    def start(self, task: Task) -> dict[str, object]:
        return self._workable(task) | {"status": "in_progress"}

    def complete(self, task: Task) -> dict[str, object]:
        if self.actor is None:  # An operator's word settles a review too.
            return {"status": "completed", "review": task.review and _with_state(task.review, "approved")}
        if self.change.reviewer or (task.review and task.review.state == "changes_requested"):
            return self.request_review(task)
        return self._workable(task) | {"status": "completed"}

    def block(self, task: Task) -> dict[str, object]:
        added = [self.existing(each).id for each in self.change.blocked_by]
        if not added:
            raise UserError("block needs the ids of the tasks to wait for")
        reachable = list(added)
        seen = set(added)
        for task_id in reachable:
            ahead = [each for each in self.board.waiting_on(self.board.tasks[task_id]) if each not in seen]
            seen.update(ahead)
            reachable.extend(ahead)
        if task.id in seen:
            raise Conflict(f"task {quoted(task.id)} would wait for itself")
        return self._own_or_lead(task) | {"blocked_by": list(dict.fromkeys([*task.blocked_by, *added]))}

    def unblock(self, task: Task) -> dict[str, object]:
        dropped = self.change.blocked_by or task.blocked_by
        return self._own_or_lead(task) | {
            "blocked_by": [each for each in task.blocked_by if each not in dropped]
        }

    def clarify(self, task: Task) -> dict[str, object]:
        if self.actor and not (self.actor.lead and task.needs_clarification == "lead"):
            raise Conflict(f"task {quoted(task.id)} is not waiting for a clarification from you")
        return {"needs_clarification": None}

    def request_review(self, task: Task) -> dict[str, object]:
        if not (named := self.change.reviewer or (task.review and task.review.reviewer)):
            raise UserError("request_review needs a reviewer")
        update = self._own_or_lead(task) if under_review(task) else self._workable(task)
        reviewer = self._teammate(named)
        if name_key(reviewer) == (owner_of(task) or (self.actor and self.actor.key)):
            raise Conflict("the reviewer must be someone other than the task's owner")
        last_round = task.review.id if task.review and task.review.id.isdecimal() else "0"
        review = Review(id=str(int(last_round) + 1), reviewer=reviewer, state="requested")
        return update | {"status": "completed", "review": review}

    def start_review(self, task: Task) -> dict[str, object]:
        return {"review": _with_state(self._review_to_do(task), "started")}

    def approve(self, task: Task) -> dict[str, object]:
        return {"status": "completed", "review": _with_state(self._review_to_do(task), "approved")}

    def request_changes(self, task: Task) -> dict[str, object]:
        review = self._review_to_do(task)
        if not self.change.note.strip():
            raise UserError("request_changes needs a note that says what to change")
        return {"status": "pending", "review": _with_state(review, "changes_requested")}

    def existing(self, task_id: str) -> Task:
        if (task := self.board.tasks.get(task_id.strip())) is None:
            raise NotFound(f"there is no task {quoted(task_id)}")
        return task

    def _teammate(self, name: str) -> str:
        """An operator may name someone who is yet to come; a member's slip would strand the task."""
        members = self.team.members if self.team else {}
        if (member := members.get(name_key(name))) and member.active:
            return member.name
        if self.actor is None:
            return name.strip()
        active = ", ".join(quoted(each.name) for each in members.values() if each.active)
        raise NotFound(f"{quoted(name)} is not on the team; its members are {active}")

    def _own_or_lead(self, task: Task) -> dict[str, object]:
        if self.actor and not self.actor.lead:
            self.claim(task)
        return {}

    def _workable(self, task: Task) -> dict[str, object]:
        update = self.claim(task)
        if under_review(task):
            raise Conflict(f"task {quoted(task.id)} is under review")
        if waiting := self.board.waiting_on(task):
            raise Conflict(f"task {quoted(task.id)} waits for {', '.join(map(quoted, waiting))}")
        return update

    def _review_to_do(self, task: Task) -> Review:
        if task.review is None or not under_review(task):
            raise Conflict(f"task {quoted(task.id)} is not under review")
        if self.actor is None:
            return task.review
        if self.actor.key == owner_of(task) or reviewer_of(task) not in ("", self.actor.key):
            raise Conflict(f"you are not the reviewer of task {quoted(task.id)}")
        return task.review.model_copy(update={"reviewer": self.actor.name})


def _with_state(review: Review, state: str) -> Review:
    return review.model_copy(update={"state": state})
