"""The events that make a team in the journal equal to a team in files. What is equal already costs none."""

from collections.abc import Container, Iterable, Iterator

from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import name_key
from agentwatchd.core.world import World


def mirror_board(
    world: World, mark: ev.BoardMirrored, tasks: Iterable[ev.Task], keep: Container[str] = ()
) -> Iterator[ev.Event]:
    """`keep` has the ids of tasks whose files cannot be read: the journal has their last good value."""
    team = world.team(mark.team)
    if team is None or (team.board.source, team.shadow_by_default) != (mark.source, mark.shadow):
        yield mark
    known, wanted = team.board.tasks if team else {}, {task.id: task for task in tasks}
    for task in wanted.values():
        if (old := known.get(task.id)) is not task and old != task:
            yield ev.TaskUpdated(team=mark.team, task=task)
    for task_id in known:
        if task_id not in wanted and task_id not in keep:
            yield ev.TaskDeleted(team=mark.team, task_id=task_id)


def mirror_roster(world: World, team_name: str, roster: Iterable[ev.MemberJoined]) -> Iterator[ev.Event]:
    """Whoever is not in `roster` leaves."""
    team = world.team(team_name)
    known, wanted = team.members if team else {}, {name_key(joined.member): joined for joined in roster}
    for key, joined in wanted.items():
        member = known.get(key)
        if member is None or not member.active or member.lead != joined.lead:
            yield joined
    for key, member in known.items():
        if member.active and key not in wanted:
            yield ev.MemberLeft(team=team_name, member=member.name)
