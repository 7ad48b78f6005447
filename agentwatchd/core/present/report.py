"""What happened while a person was away: for each member, how it stands now and what it did."""

from collections.abc import Iterator, Sequence

from typing_extensions import TypedDict

from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.state import Member, Team
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.attention import call_for, pressing
from agentwatchd.core.present.places import Place, place_of
from agentwatchd.core.present.records import headline
from agentwatchd.core.present.spending import SpendView, spend_view, total
from agentwatchd.core.present.status import status_of, waiting_since
from agentwatchd.core.present.tallies import Push, Tallies, Tally
from agentwatchd.core.present.views import StatusName
from agentwatchd.core.present.words import Tone, as_clause, counted, time_of_day
from agentwatchd.core.rules.activation import RESUME

MOST_LISTED, MOST_SAID = 50, 3  # Of one kind for one member: in a list, and in sentences.
SHORTEST_GAP = 60.0  # A restart is not worth a line.


class Happening(TypedDict):
    at: float
    text: str


class Standing(TypedDict):
    """How a member stands now; without a member, a team's board."""

    team: str
    member: str | None
    status: str
    status_name: StatusName | None
    tone: Tone
    place: Place | None
    waiting_since: float | None  # For a person.
    raised_at: float | None  # When that was escalated, if it was.
    needs: str | None  # What it waits for, in words.
    command: str | None


class Counts(TypedDict):
    turns: int
    items_finished: int
    resumes: int  # After a provider's error.
    resumes_followed: int  # By a tool call or a finished item.
    nudges: int
    nudges_followed: int
    times_halted: int
    spend: SpendView | None


class MemberReport(Standing, Counts):
    finished: list[Happening]  # The newest, like the next two.
    halts: list[Happening]
    alerts: list[Happening]
    lines: list[str]  # All of it in sentences.


class Report(TypedDict):
    now: float
    since: float
    complete_from: float  # Later than `since` if older records have been pruned.
    totals: Counts
    lines: list[str]
    members: list[MemberReport]  # Those that have waited longest first, then the busiest.


def standing(subject: Member | Team, now: float) -> Standing:
    call = call_for(subject)
    found = forgotten(subject.name, None)
    if isinstance(subject, Team):
        found["status"] = "Board"
    else:
        status = status_of(subject, now)
        found = forgotten(subject.team.name, subject.name)
        found["status"], found["status_name"] = status.in_words(subject, now), status.name
        found["tone"], found["place"] = status.tone, place_of(subject)
        if status.name == "waiting":
            found["waiting_since"], found["needs"] = waiting_since(subject), "It is waiting for you"
    if call:
        incident = pressing(subject)[call["reason"]]
        found["waiting_since"], found["raised_at"] = incident.since, incident.raised_at
        found["needs"], found["command"] = call["what"], call["command"]
        found["tone"] = "bad" if found["tone"] == "bad" else "warn"
    return found


def forgotten(team: str, member: str | None) -> Standing:
    """Of one that only the journal still knows."""
    return Standing(
        team=team,
        member=member,
        status="Gone",
        status_name=None,
        tone="quiet",
        place=None,
        waiting_since=None,
        raised_at=None,
        needs=None,
        command=None,
    )


def report(
    entries: Sequence[tuple[Standing, Tally]],
    tallies: Tallies,
    now: float,
    since: float,
    pruned: float | None,
) -> Report:
    members = [_member_report(*entry, now) for entry in entries]
    members.sort(key=lambda each: (each["waiting_since"] is None, each["waiting_since"] or 0, -each["turns"]))
    totals, complete_from = _counts([tally for _, tally in entries]), max(since, pruned or since)
    lines = [f"Since {time_of_day(since, now)}: {_summary(members, totals)}."]
    if complete_from > since:
        lines.append(f"Records from before {time_of_day(complete_from, now)} have been pruned.")
    gaps = [each for each in tallies.unwatched if each["away"] >= SHORTEST_GAP]
    for gap in gaps[-MOST_SAID:]:
        away, end = format_duration(gap["away"]), time_of_day(gap["at"], now)
        lines.append(f"The daemon was not watching for {away}, until {end}.")
    return Report(
        now=now, since=since, complete_from=complete_from, totals=totals, lines=lines, members=members
    )


def _summary(members: list[MemberReport], totals: Counts) -> str:
    if not members:
        return "nothing happened"
    parts = [counted(sum(each["member"] is not None for each in members), "agent")]
    if waiting := sum(each["waiting_since"] is not None for each in members):
        parts.append(f"{waiting:,} waiting for you")
    if totals["items_finished"]:
        parts.append(f"{counted(totals['items_finished'], 'item')} finished")
    acts = (totals["resumes"], "resume"), (totals["nudges"], "nudge"), (totals["times_halted"], "halt")
    parts += [counted(count, noun) for count, noun in acts if count]
    return ", ".join(parts + ([spend["text"]] if (spend := totals["spend"]) else []))


def _counts(tallies: Sequence[Tally]) -> Counts:
    arrived = [push for tally in tallies for push in tally.pushes.values() if push.arrived]
    resumes = [push for push in arrived if _is_resume(push)]
    nudges = [push for push in arrived if not _is_resume(push)]
    return Counts(
        turns=sum(tally.turns.total() for tally in tallies),
        items_finished=sum(len(tally.finished) for tally in tallies),
        resumes=len(resumes),
        resumes_followed=sum(push.work_followed for push in resumes),
        nudges=len(nudges),
        nudges_followed=sum(push.work_followed for push in nudges),
        times_halted=sum(
            each["type"] == "trip" and not each["shadow"] for tally in tallies for each in tally.told
        ),
        spend=spend_view(total(tally.spend for tally in tallies)),
    )


def _is_resume(push: Push) -> bool:
    return bool(push.nudge["reason"] == RESUME)


def _member_report(now_so: Standing, tally: Tally, now: float) -> MemberReport:
    counts, halts, alerts = _counts([tally]), _told(tally, "trip"), _told(tally, "escalate", "news")
    finished = [Happening(at=at, text=text) for at, text in sorted(tally.finished)[-MOST_LISTED:]]
    lines = []
    if (since := now_so["waiting_since"]) is not None:
        waited = f"Since {time_of_day(since, now)} ({format_duration(round(now - since))})"
        lines.append(f"{waited}: {as_clause(now_so['needs'] or '')}.")
    lines += _work(tally, finished, now)
    lines += _pushes(tally, counts)
    said = [each for kind in (halts, alerts) for each in kind[-MOST_SAID:]]
    for each in sorted(said, key=lambda each: each["at"]):
        if each["at"] != now_so["raised_at"]:  # The first line tells of that one.
            lines.append(f"{time_of_day(each['at'], now)}: {each['text']}")
    if earlier := sum(each["type"] != "checked" for each in tally.told) - len(said):
        lines.append(f"And {counted(earlier, 'earlier alert')}.")
    if spend := counts["spend"]:
        lines.append(f"Used {spend['text']}.")
    return MemberReport(**now_so, **counts, finished=finished, halts=halts, alerts=alerts, lines=lines)


def _told(tally: Tally, *kinds: str) -> list[Happening]:
    found = []
    for record in [each for each in tally.told if each["type"] in kinds][-MOST_LISTED:]:
        title, why, _ = headline(record) or ("", "", "")
        if record["type"] == "trip" or record["shadow"]:
            why = f"{title}{':' * (record['type'] != 'trip')} {as_clause(why)}"
        found.append(Happening(at=record["at"], text=why))
    return found


def _work(tally: Tally, finished: list[Happening], now: float) -> Iterator[str]:
    if turns := tally.turns.total():
        ends = (
            (tally.turns["failed"] + tally.turns["fatal"], "in an error"),
            (tally.turns["rate_limited"], "at a rate limit"),
            (tally.turns["interrupted"], "by a person's hand"),
            (tally.turns["halted"], "in a halt"),
        )
        badly = ", ".join(f"{count:,} ended {how}" for count, how in ends if count)
        done = f" It last said it was done at {time_of_day(at, now)}." if (at := tally.done_at) else ""
        yield f"Took {counted(turns, 'turn')}{f' ({badly})' * bool(badly)}.{done}"
    if count := len(tally.finished):
        named = ", ".join(quoted(each["text"], 60) for each in finished[-MOST_SAID:])
        yield f"Finished {counted(count, 'item')}{', the last' * (count > MOST_SAID)}: {named}."
    if checks := [each["outcome"] for each in tally.told if each["type"] == "checked"]:
        last = "could not start" if checks[-1] == "unstartable" else checks[-1]
        yield f"Its check was run {counted(len(checks), 'time')}, and last {last}."


def _pushes(tally: Tally, counts: Counts) -> Iterator[str]:
    for what, count, followed in (
        ("Resumed after an error", counts["resumes"], counts["resumes_followed"]),
        ("Nudged", counts["nudges"], counts["nudges_followed"]),
    ):
        if count:
            after = "work followed" + f" {followed:,} of them" * (followed < count)
            yield f"{what} {counted(count, 'time')}; {after if followed else 'no work followed'}."
    if recorded := sum(push.nudge["shadow"] for push in tally.pushes.values()):
        yield f"Would have been nudged {counted(recorded, 'time')}, but nothing was sent."
