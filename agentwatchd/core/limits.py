"""Caps on what the daemon will remember, so that no sender can exhaust its memory."""

from collections.abc import Sequence

from agentwatchd.core.model.events import RUNTIME_TYPES, Event, TaskUpdated
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.policy import Limits
from agentwatchd.core.roster import Roster
from agentwatchd.errors import UserError


class OverLimit(UserError):
    def __init__(self, kind: str, limit: int, wanted: int) -> None:
        super().__init__(f"this would make more than {limit} {kind}; the setting is limits.{kind}")
        self.kind, self.could_fit = kind, wanted <= limit


def over_limit(roster: Roster, events: Sequence[Event], limits: Limits) -> OverLimit | None:
    if all(count + len(events) <= getattr(limits, kind) for kind, count in counts(roster).items()):
        return None
    new: dict[str, set[object]] = {kind: set() for kind in Limits.model_fields}
    for team_name, name, session, task_id in set(map(_names, events)):
        team_key = name_key(team_name)
        team = roster.teams.get(team_key)
        member = roster.member(team_name, name) if name else None
        if team is None and team_key:
            new["teams"].add(team_key)
        if name and member is None:
            new["members"].add((team_key, name_key(name)))
        if task_id is not None and not (team and task_id in team.board.tasks):
            new["tasks"].add((team_key, task_id))
        if name and session is not None and not (member and (session or member.root_id) in member.sessions):
            new["sessions"].add((team_key, name_key(name), session))
    for kind, count in counts(roster).items():
        if new[kind] and count + len(new[kind]) > (limit := getattr(limits, kind)):
            return OverLimit(kind, limit, len(new[kind]))
    return None


def _names(event: Event) -> tuple[str, str | None, str | None, str | None]:
    """Its team, member, session (empty for the root) and task."""
    if type(event) is TaskUpdated:
        return event.team, None, None, event.task.id
    fields = event.__dict__
    return (
        event.team,
        fields.get("member"),
        fields["session"] or "" if type(event) in RUNTIME_TYPES else None,
        None,
    )


def counts(roster: Roster) -> dict[str, int]:
    return {
        "teams": len(roster.teams),
        "members": roster.member_count,
        "sessions": roster.session_count,
        "tasks": roster.task_count,
    }
