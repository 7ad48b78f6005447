"""The events that make a team in the journal equal to a team in files. What is equal already costs none."""

from collections.abc import Iterator

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.state import Team
from agentwatchd.sessions.updates import TeamCopy


def mirror(team: Team | None, copy: TeamCopy) -> list[ev.Event]:
    if team is None and not copy.members:
        return []
    return [*_board(team, copy), *_roster(team, copy)]


def _board(team: Team | None, copy: TeamCopy) -> Iterator[ev.Event]:
    if team is None or (team.board.source, team.shadow_by_default) != (copy.source, copy.shadow):
        yield ev.BoardMirrored(team=copy.name, source=copy.source, shadow=copy.shadow)
    known, wanted = team.board.tasks if team else {}, {task.id: task for task in copy.tasks}
    for task in wanted.values():
        if (old := known.get(task.id)) is not task and old != task:
            yield ev.TaskUpdated(team=copy.name, task=task)
    for task_id in known:
        if task_id not in wanted and task_id not in copy.unread_tasks:
            yield ev.TaskDeleted(team=copy.name, task_id=task_id)


def _roster(team: Team | None, copy: TeamCopy) -> Iterator[ev.Event]:
    known, wanted = team.members if team else {}, {name_key(each.name): each for each in copy.members}
    for key, listed in wanted.items():
        member = known.get(key)
        if member is None or not member.active or member.lead != listed.lead:
            yield ev.MemberJoined(team=copy.name, member=listed.name, host=listed.host, lead=listed.lead)
    for key, member in known.items():
        if member.active and key not in wanted:
            if copy.owns_sessions and member.root:
                yield ev.SessionEnded(team=copy.name, member=member.name, session=member.root.id)
            yield ev.MemberLeft(team=copy.name, member=member.name)
