"""The lines of every team and member, or of one team's. A round costs only the lines that it can change."""

from functools import partial

import anyio

from agentwatchd.branches import fill_branches
from agentwatchd.core.lookup import find_team
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import Forget, Woke
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import FOREVER
from agentwatchd.core.world import World
from agentwatchd.journal.transaction import Transaction
from agentwatchd.web.dashboard.live import Canvas, Panel
from agentwatchd.web.dashboard.rows import Part, member_row, team_row, team_spend

SLICE = 200  # Lines that are drawn before the daemon gets on with its real work.
ACROSS_TEAMS = frozenset({ev.Bound, ev.AllPaused, ev.DirectoryIgnored})  # These can change any line.
_WORK = frozenset({ev.Step, ev.ToolStarted, ev.ToolFinished, ev.RuntimeActivity})


class Roll(Panel):
    def __init__(self, only_team: str | None = None) -> None:
        self._only, self._only_key = only_team, only_team and name_key(only_team)
        self._all_stale = False
        self._stale: set[Member | Team] = set()  # A team stands for its members too.
        self._lively: set[Member] = set()
        self._expiries: dict[Member | Team, float] = {}

    def hear(self, tx: Transaction) -> bool:
        for event, member in tx.events:
            if type(event) in _WORK and member in self._lively:
                continue
            self._all_stale |= type(event) in ACROSS_TEAMS
            self._mark(member or tx.world.team(event.team))
        for decision in tx.decisions:
            self._all_stale |= type(decision) is Woke or (type(decision) is Forget and not decision.member)
            self._mark(tx.world.member(decision.team, decision.member or "") or tx.world.team(decision.team))
        return self._all_stale or bool(self._stale)

    def _mark(self, subject: Member | Team | None) -> None:
        team = subject.team if isinstance(subject, Member) else subject
        if subject and team and self._only_key in (None, team.key):
            self._stale.add(subject)

    async def paint(self, canvas: Canvas, afresh: bool) -> None:
        members = await canvas.read(partial(self._paint_teams, canvas, afresh))
        for start in range(0, len(members), SLICE):
            rows = await canvas.read(partial(self._rows, members[start : start + SLICE]))
            await fill_branches(row["place"] for row in rows)
            for row in rows:
                canvas.put(f"roll/member/{row['order']}", row)
            await anyio.lowlevel.checkpoint()
        self.changes_at = min(self._expiries.values(), default=FOREVER)

    def _paint_teams(self, canvas: Canvas, afresh: bool, world: World, now: float) -> list[Member]:
        """Returns the members whose lines may have changed."""
        stale, self._stale = self._stale, set()
        afresh, self._all_stale = afresh or self._all_stale, False
        if afresh:
            stale = self._start_over(canvas, world)
        elif self.changes_at <= now:
            stale.update(subject for subject, at in self._expiries.items() if at <= now)
        members = {subject for subject in stale if isinstance(subject, Member)}
        for team in {each.team if isinstance(each, Member) else each for each in stale}:
            name = f"roll/team/{team.order}"
            row, self._expiries[team] = team_row(team, now)
            if team in stale or row != canvas.parts.get(name):
                members.update(team.members.values())
            canvas.put(name, row)
            canvas.put(f"roll/spend/{team.order}", team_spend(team))
        return list(members)

    def _start_over(self, canvas: Canvas, world: World) -> set[Member | Team]:
        self._lively.clear()
        self._expiries.clear()
        teams = [find_team(world, self._only)] if self._only else list(world.teams.values())
        names = {f"roll/{part}/{team.order}" for team in teams for part in ("team", "spend")}
        names.update(f"roll/member/{member.order}" for team in teams for member in team.members.values())
        canvas.keep_only("roll/", names)
        return set(teams)

    def _rows(self, members: list[Member], _world: World, now: float) -> list[Part]:
        rows = []
        for member in members:
            row, self._expiries[member] = member_row(member, now)
            (self._lively.add if row["lively"] else self._lively.discard)(member)
            rows.append(row)
        return rows
