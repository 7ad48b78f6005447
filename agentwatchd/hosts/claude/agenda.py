"""A conversation's tasks as its todos, or as the board of the team that it leads. No I/O."""

from collections.abc import Container, Iterable, Iterator

from agentwatchd.core.model.events import Task
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import LEAD
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.updates import Report, TeamCopy, Teammate, Update
from agentwatchd.sessions.view import SessionView

SOURCE = "Claude Code's task list"


def agenda_updates(session: SessionView | None, conversation: Conversation) -> Iterator[Update]:
    if session is None or not session.is_root or session.board_source not in (None, SOURCE):
        return  # Another program's board has its tasks.
    folder, team, config = conversation.tasks, conversation.leads, conversation.config
    if team and config and config.problem and config.value is None:
        return
    tasks = [task for task in folder.values() if task] if folder else []
    # TodoWrite keeps no files, and CLAUDE_CODE_TASK_LIST_ID puts them where we do not look.
    own = tasks if folder and folder.exists and not conversation.writes_todos else None
    if team and folder:
        seated, teammates = session.seat.team == team, conversation.teammates
        shared = [task for task in tasks if teammates and (seated or task.owner != LEAD)]
        yield team_copy(team, [LEAD] * seated + [*teammates], shared, folder.never_read())
        if teammates and own is not None:  # Until it has teammates, every task is the lead's own.
            own = [] if seated else [task for task in tasks if task.owner == LEAD]
    if own is None and conversation.called_tasks is not None:
        own = list(conversation.called_tasks.values())
    if own is not None and not (folder and folder.never_read()):
        yield Report(
            session.id, [seen.Todos([(task.subject or f"Task {task.id}", task.status) for task in own])]
        )


def team_copy(team: str, names: Iterable[str], tasks: list[Task], unread: Container[str] = ()) -> TeamCopy:
    members = [Teammate(name, "claude", lead=name == LEAD) for name in names]
    return TeamCopy(team, SOURCE, members, tasks, unread, owns_sessions=True)
