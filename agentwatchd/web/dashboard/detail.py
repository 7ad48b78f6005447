"""A member's page: the verdict on it, its agenda, its sessions and its records."""

from functools import partial

from agentwatchd.branches import fill_branches
from agentwatchd.core.lookup import find_member
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.names import name_key
from agentwatchd.core.present.explain import sentences
from agentwatchd.core.present.messages import owed
from agentwatchd.core.present.views import member_view
from agentwatchd.core.world import World
from agentwatchd.journal.transaction import Transaction
from agentwatchd.web.dashboard.history import Log
from agentwatchd.web.dashboard.live import Canvas, Panel
from agentwatchd.web.dashboard.roll import ACROSS_TEAMS
from agentwatchd.web.dashboard.rows import Part, member_row, sentence_part, team_row

MOST_ITEMS, MOST_SESSIONS = 100, 20
_PRESENCE = (ev.SessionStarted, ev.SessionEnded)


class Detail(Panel):
    def __init__(self, team: str, member: str) -> None:
        self._names, self._team_key, self._key = (team, member), name_key(team), name_key(member)
        self._log = Log(team)

    def hear(self, tx: Transaction) -> bool:
        touched = False
        for event, member in tx.events:
            if member and member.key == self._key and member.team.key == self._team_key:
                self._log.has_news = True
            elif not isinstance(event, ev.RuntimeEvent) or isinstance(event, _PRESENCE):
                touched |= type(event) in ACROSS_TEAMS or name_key(event.team) == self._team_key
        for decision in tx.decisions:
            if name_key(decision.team) in (self._team_key, ""):
                touched |= decision.member is None
                self._log.has_news |= name_key(decision.member or "") == self._key
        return touched or self._log.has_news

    async def paint(self, canvas: Canvas, afresh: bool) -> None:
        row, last_record, has_news = await canvas.read(partial(self._paint, canvas))
        await fill_branches([row["place"]])
        canvas.put("member", row)
        if has_news:
            await self._log.send(canvas, last_record)

    def _paint(self, canvas: Canvas, world: World, now: float) -> tuple[Part, int, bool]:
        member = find_member(world, *self._names)
        has_news, self._log.has_news = self._log.has_news, False
        view = member_view(member, now)
        (team, _), (row, self.changes_at) = team_row(member.team, now), member_row(member, now)
        sessions = sorted(view["sessions"], key=lambda each: (each["root"], each["live"]))[::-1]
        canvas.put("team", team)
        canvas.put("findings", [sentence_part(each) for each in sentences(member, now)])
        canvas.put("agenda", [{**entry, "owed": owed(entry)} for entry in view["agenda"][:MOST_ITEMS]])
        canvas.put("sessions", {"count": len(sessions), "shown": sessions[:MOST_SESSIONS]})
        canvas.put("note", view["note"])
        return row, member.last_record, has_news
