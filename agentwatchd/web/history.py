"""What happened: the report of a stretch of time, and the records themselves, a page at a time."""

from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd.branches import fill_branches
from agentwatchd.core.lookup import find_member, find_team
from agentwatchd.core.model.names import Name, name_key
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import HOUR
from agentwatchd.core.present.records import headline
from agentwatchd.core.present.report import Report, Standing, forgotten, report, standing
from agentwatchd.core.present.tallies import KINDS, LISTS, Key, Tallies
from agentwatchd.core.world import World
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.journal.history import History, Span, look_back
from agentwatchd.settings.sections import PositiveDuration
from agentwatchd.web.http import Endpoint, Refusal, json_reply, parse
from agentwatchd.web.slices import in_slices, with_members

MAX_PAGE = 5000


class Whose(BaseModel):
    team: Name | None = Field(None, description="Only this team's")
    member: Name | None = Field(None, description="Only this member's, of that team")

    def find(self, world: World) -> Member | Team | None:
        if self.team is None:
            if self.member:
                raise Refusal(422, "team: needed with a member", {"field": "team"})
            return None
        return find_member(world, self.team, self.member) if self.member else find_team(world, self.team)

    def span(self, first: int, end: int) -> Span:
        return Span(first, end, self.team and name_key(self.team))


class ReportQuery(Whose):
    since: PositiveDuration = Field(12 * HOUR, description="How far to look back, as in `12h`")


class HistoryQuery(Whose):
    start: float | None = Field(None, alias="from", allow_inf_nan=False, description="Unix seconds")
    to: float | None = Field(None, allow_inf_nan=False, description="Unix seconds; that moment is left out")
    before: int | None = Field(None, ge=0, lt=2**63, description="The `older` of the page before")
    limit: int = Field(500, ge=1, le=MAX_PAGE)
    decisions: bool = Field(False, description="Leave out the events")
    stalls: bool = Field(False, description="Include `stall` marks, which most turns have")


class HistoryPage(TypedDict):
    records: list[dict[str, object]]  # Newest first. A decision has its `words`.
    older: int | None  # As `before`, it gives the next page. None on the last.


async def get_history(daemon: Daemon, request: Request) -> Response:
    """The records of a member, a team or everyone in a range of time, newest first."""
    query = parse(HistoryQuery, dict(request.query_params))

    def newest_of_member(world: World, _now: float) -> int | None:
        return subject.last_record if isinstance(subject := query.find(world), Member) else None

    def read(member_from: int | None, history: History) -> HistoryPage:
        first = history.whole.first if query.start is None else history.first_at(query.start)
        end = history.whole.end if query.to is None else history.first_at(query.to)
        span = query.span(first, end if query.before is None else min(end, query.before))
        found = history.page(
            span,
            query.limit + 1,
            member_from=member_from,
            only_decisions=query.decisions,
            stalls=query.stalls,
        )
        records = found[: query.limit]
        for record in records:
            if words := headline(record):
                record["words"] = words._asdict()
        return HistoryPage(records=records, older=records[-1]["seq"] if len(found) > query.limit else None)

    member_from = await daemon.engine.read(newest_of_member)
    return json_reply(await look_back(daemon.engine.store.path, partial(read, member_from)))


@dataclass
class _Present:
    """What a report needs of the world, copied so that the journal can be read in another thread."""

    query: ReportQuery
    now: float
    standings: dict[Key, Standing] = field(default_factory=dict)
    noteworthy: set[Key] = field(default_factory=set)  # Even without a record that is counted.
    last_records: dict[Key, int] = field(default_factory=dict)
    subagents: set[tuple[Key, str]] = field(default_factory=set)

    @property
    def since(self) -> float:
        return self.now - self.query.since

    def note(self, subject: Member | Team, now: float) -> None:
        key = (subject.team.key, subject.key) if isinstance(subject, Member) else (subject.key, "")
        self.standings[key] = found = standing(subject, now)
        is_active = isinstance(subject, Member) and subject.last_event_at >= self.since
        if is_active or found["waiting_since"] is not None:
            self.noteworthy.add(key)
        if isinstance(subject, Member):
            self.last_records[key] = subject.last_record
            self.subagents.update((key, each.id) for each in subject.sessions.values() if each.parent)


def _tally(present: _Present, history: History) -> Tallies:
    tallies, first = Tallies(present.subagents), history.first_at(present.since)
    span = present.query.span(first, history.whole.end)
    for record in history.of_kinds(span, KINDS):
        tallies.add(record)
    for record in history.of_kinds(span._replace(team=""), ["woke"]) if span.team else ():
        tallies.add(record)
    if tallies.doubts:
        for record in history.of_kinds(span._replace(first=0, end=first), LISTS, backwards=True):
            tallies.add_earlier(record)
            if not tallies.doubts:
                break
    for team, member, spend in history.usage(span):
        tallies.of(team, member).spend.add(spend)
    for key, tally in tallies.by_key.items():
        for push in tally.pushes.values():
            if push.arrived and not push.work_followed:
                end = push.end or present.last_records.get(key, span.end) + 1
                callers = history.callers(Span(push.nudge["seq"], end, key[0]))
                push.work_followed = key[1] in map(name_key, callers)
    return tallies


def _report(present: _Present, history: History) -> Report:
    tallies, only = _tally(present, history), present.query.member
    for key in present.noteworthy:
        tallies.of(*key)
    entries = [
        (present.standings.get(key) or _unknown(present, key, tally.team, tally.member), tally)
        for key, tally in sorted(tallies.by_key.items())
        if only is None or key[1] == name_key(only)
    ]
    return report(entries, tallies, present.now, present.since, history.pruned_before(present.now))


def _unknown(present: _Present, key: Key, team: str, member: str | None) -> Standing:
    """One that was forgotten, or that owns a task and never joined."""
    board = present.standings.get((key[0], ""))
    return forgotten(board["team"] if board else team, member)


async def get_report(daemon: Daemon, request: Request) -> Response:
    """For each agent: what finished, what waits and since when, resumes, nudges, halts and spend."""
    query = parse(ReportQuery, dict(request.query_params))

    def look(world: World, now: float) -> tuple[_Present, list[Member | Team]]:
        asked = query.find(world)
        teams = [asked.team if isinstance(asked, Member) else asked] if asked else world.teams.values()
        return _Present(query, now), with_members(teams)

    present, subjects = await daemon.engine.read(look)
    await in_slices(daemon.engine, subjects, present.note)
    made = await look_back(daemon.engine.store.path, partial(_report, present))
    await fill_branches(place for each in made["members"] if (place := each["place"]))
    return json_reply(made)


ENDPOINTS = [
    Endpoint("GET", "/v1/report", "operator", get_report, query=ReportQuery, reply=Report),
    Endpoint("GET", "/v1/history", "operator", get_history, query=HistoryQuery, reply=HistoryPage),
]
