"""Caps on what the daemon will remember, so that no sender can exhaust its memory."""

from collections.abc import Sequence

from agentwatchd.core.model.events import Event, RuntimeEvent, TaskUpdated
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.policy import Limits
from agentwatchd.core.roster import Roster
from agentwatchd.errors import UserError


class OverLimit(UserError):
    def __init__(self, kind: str, limit: int) -> None:
        super().__init__(f"this would make more than {limit} {kind}; the setting is limits.{kind}")
        self.kind = kind


def over_limit(roster: Roster, events: Sequence[Event], limits: Limits) -> OverLimit | None:
    if all(count + len(events) <= getattr(limits, kind) for kind, count in counts(roster).items()):
        return None
    new: dict[str, set[object]] = {kind: set() for kind in Limits.model_fields}
    for event in events:
        team_key, name = name_key(event.team), getattr(event, "member", None)
        team = roster.teams.get(team_key)
        member = roster.member(event.team, name) if name else None
        if team is None and team_key:
            new["teams"].add(team_key)
        if name and member is None:
            new["members"].add((team_key, name_key(name)))
        if isinstance(event, TaskUpdated) and not (team and event.task.id in team.board.tasks):
            new["tasks"].add((team_key, event.task.id))
        if isinstance(event, RuntimeEvent) and not (
            member and (event.session or member.root_id) in member.sessions
        ):
            new["sessions"].add((team_key, name_key(event.member), event.session))
    for kind, count in counts(roster).items():
        if new[kind] and count + len(new[kind]) > (limit := getattr(limits, kind)):
            return OverLimit(kind, limit)
    return None


def counts(roster: Roster) -> dict[str, int]:
    return {
        "teams": len(roster.teams),
        "members": roster.member_count,
        "sessions": roster.session_count,
        "tasks": roster.task_count,
    }
