"""A conversation's tasks as its todos, or as the board of the team that it leads. No I/O."""

from collections.abc import Iterator

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Member
from agentwatchd.core.world import World
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.layout import LEAD
from agentwatchd.hosts.claude.tasks import as_todos
from agentwatchd.hosts.directory import who_is
from agentwatchd.sessions.mirroring import mirror_board, mirror_roster

SOURCE = "Claude Code's task list"


def agenda_events(world: World, conversation: Conversation) -> Iterator[ev.Event]:
    member, folder = world.member_of_session(conversation.id), conversation.tasks
    if member is None or member.root is None or member.root.id != conversation.id:
        return
    if member.team.board.source not in (None, SOURCE):  # Another program's board has its tasks.
        return
    tasks = [task for task in folder.values() if task] if folder else []
    # TodoWrite keeps no files, and CLAUDE_CODE_TASK_LIST_ID puts them where we do not look.
    own = tasks if folder and folder.exists and not conversation.writes_todos else None
    team, config = conversation.leads, conversation.config
    if team and config and config.problem and config.value is None:
        return
    if team and folder:
        seated, teammates = member.team.name == team, conversation.teammates
        if seated or teammates or world.team(team):
            yield from _team_events(world, team, [LEAD] * seated + [*teammates])
            mark = ev.BoardMirrored(team=team, source=SOURCE)
            shared = [task for task in tasks if teammates and (seated or task.owner != LEAD)]
            yield from mirror_board(world, mark, shared, folder.never_read())
        if teammates and own is not None:  # Until it has teammates, every task is the lead's own.
            own = [] if seated else [task for task in tasks if task.owner == LEAD]
    if own is None and conversation.called_tasks is not None:
        own = list(conversation.called_tasks.values())
    if own is not None and not (folder and folder.never_read()):
        yield from todo_events(member, conversation.id, as_todos(own))


def todo_events(member: Member, session_id: str, todos: tuple[ev.Todo, ...]) -> Iterator[ev.Event]:
    if todos != member.todos:
        yield ev.TodosReplaced(**who_is(member, session_id), todos=todos)


def disbanding_events(world: World, team: str) -> Iterator[ev.Event]:
    """The task files outlive a team, but nobody is left to work on them."""
    if world.team(team) is None:
        return
    lead = world.member(team, LEAD)
    yield from _team_events(world, team, [LEAD] if lead else [])
    yield from mirror_board(world, ev.BoardMirrored(team=team, source=SOURCE), ())
    if lead and lead.root_id:
        yield from todo_events(lead, lead.root_id, ())


def _team_events(world: World, team: str, names: list[str]) -> Iterator[ev.Event]:
    roster = [ev.MemberJoined(team=team, member=name, host="claude", lead=name == LEAD) for name in names]
    for event in mirror_roster(world, team, roster):
        if isinstance(event, ev.MemberLeft) and (member := world.member(team, event.member)) and member.root:
            yield ev.SessionEnded(**who_is(member, member.root.id))
        yield event
