"""What is so now, counted from committed state at each scrape."""

from typing import get_args

from agentwatchd.core.model.policy import Limits, Mode
from agentwatchd.core.model.state import State
from agentwatchd.core.present.status import STATUS_NAMES, state_of, status_of
from agentwatchd.core.rules.escalation import BOARD_STUCK, ESCALATIONS
from agentwatchd.core.rules.holds import HOLDS, holds_on
from agentwatchd.core.world import World
from agentwatchd.daemon.metrics.series import NONE, SHADOW, Shelf
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.outbox import ALERT

_KINDS = ("nudge", "halt", ALERT)


class Census:
    def __init__(self, shelf: Shelf, engine: Engine) -> None:
        self._engine = engine
        self._members = shelf.gauge(
            "members", "Members, by state and first hold", state=get_args(State), hold=(*HOLDS, NONE)
        )
        self._statuses = shelf.gauge("member_status", "Members, by plain state", status=STATUS_NAMES)
        self._jobs = shelf.gauge("jobs", "Members that are kept going by a job")
        self._paused = shelf.gauge("all_paused", "1 while everything is paused")
        self._teams = shelf.gauge("teams", "Teams, by mode", mode=get_args(Mode))
        self._escalations = shelf.gauge(
            "escalations_open",
            "Escalations that have neither ended nor been dismissed",
            reason=ESCALATIONS,
            shadow=SHADOW,
        )
        self._tracked = shelf.gauge("tracked", "What the daemon holds in memory", kind=Limits.model_fields)
        self._limits = shelf.gauge("tracked_limit", "The most that it will hold", kind=Limits.model_fields)
        self._depth = shelf.gauge("outbox_depth", "Messages decided and not yet delivered", kind=_KINDS)
        self._age = shelf.gauge(
            "outbox_oldest_seconds", "How long the oldest of them has waited", kind=_KINDS
        )

    def take(self, world: World, now: float) -> None:
        self._count_teams(world, now)
        self._count_outbox(now)
        self._paused[()] = world.shared.paused_until > now
        for kind, limit in self._engine.settings.limits:
            self._limits[kind,] = limit

    def _count_teams(self, world: World, now: float) -> None:
        members, escalations = self._members, self._escalations
        for gauge in (members, escalations, self._teams, self._statuses, self._jobs):
            gauge.clear()
        sessions = tasks = 0
        for team in world.teams.values():
            self._teams[team.mode,] += 1
            tasks += len(team.board.tasks)
            shadow = SHADOW[team.mode == "shadow"]
            if team.stuck and not team.stuck.dismissed:
                escalations[BOARD_STUCK, shadow] += 1
            for member in team.members.values():
                members[state_of(member, now), next(iter(holds_on(member, now)), NONE)] += 1
                sessions += len(member.sessions)
                self._statuses[status_of(member, now).name,] += 1
                self._jobs[()] += member.job is not None
                for reason, incident in member.escalations.items():
                    escalations[reason, shadow] += not incident.dismissed
        self._tracked["teams",], self._tracked["members",] = len(world.teams), sum(members.values())
        self._tracked["sessions",], self._tracked["tasks",] = sessions, tasks

    def _count_outbox(self, now: float) -> None:
        outbox, repeat_after = self._engine.memory.outbox, self._engine.settings.alerts.repeat_after
        waiting = [(entry.kind, entry.message.at) for entry in outbox.entries.values()]
        # An alert stays in the outbox after it is told, so only those that are due are waiting.
        waiting += [
            (ALERT, at) for each in outbox.alerts.values() if (at := each.due_at(repeat_after)) <= now
        ]
        self._depth.clear()
        self._age.clear()
        for kind, since in waiting:
            self._depth[kind,] += 1
            self._age[kind,] = max(self._age[kind,], now - since)
