"""The reply of `/v1/teams` as the lines that `status` prints. The words in them are the presenter's."""

from datetime import datetime
from typing import Any, get_args

from agentwatchd.cli.table import Style, columns, command_line, paint, paragraph, screen_width
from agentwatchd.core.model.names import printable
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.words import Tone, counted, full_name

Json = dict[str, Any]

MOST_CALLS = 5  # Spelled out in sentences. The table marks them all.
_HEADER = ("MEMBER", "STATE", "OPEN", "NUDGES", "HOLD", "NEXT", "BECAUSE")
_STYLES: dict[Tone, Style] = {"bad": "red", "warn": "yellow", "info": "", "good": "", "quiet": "dim"}
_FIRST_STEPS = (
    ("agentwatchd connect claude", "or another host that its --help names"),
    ("agentwatchd doctor", "if a new session does not appear here"),
    ("agentwatchd demo", "to watch a scripted team first"),
)


def _seconds_of(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def render(overview: Json, now: float, height: int | None = None) -> list[str]:
    """With `height`, the table is cut so that the whole fits."""
    teams, calls = overview["teams"], overview["attention"]
    if not teams:
        return _empty(overview["hidden"])
    members = sorted((member for team in teams for member in team["members"]), key=_urgency)
    most_calls = MOST_CALLS if height is None else min(max(height // 10, 1), MOST_CALLS)
    head, foot = _attention(calls, now, most_calls), _footer(overview, len(members))
    room = len(members) if height is None else max(height - len(head) - len(foot) - 1, 1)
    shown = members if room >= len(members) else members[: room - 1]
    cells = [_HEADER, *(_row(member, now) for member in shown)]
    header, *rows = columns(cells)
    if max(map(len, [header, *rows])) > screen_width() or not any(row[-1] for row in cells[1:]):
        header, *rows = columns([row[:-1] for row in cells])
    table = [paint(header, "bold"), *map(paint, rows, map(_style, shown))] if members else []
    if left_out := len(members) - len(shown):
        table.append(paint(f"and {left_out:,} more", "dim"))
    return [*head, *table, *foot]


def _empty(hidden: int) -> list[str]:
    if hidden:
        return [f"No agent is running. {_hidden(hidden)}"]
    steps = columns([(command, f"# {why}") for command, why in _FIRST_STEPS])
    return ["The daemon is running, and has seen no agent yet.", "", *(f"  {step}" for step in steps)]


def _hidden(count: int) -> str:
    return (
        f"{counted(count, 'finished one-member team')} hidden; --all shows {'them' if count > 1 else 'it'}."
    )


def _attention(calls: list[Json], now: float, most: int) -> list[str]:
    if not calls:
        return [paint("Nothing needs a person.", "green"), ""]
    lines = [paint(f"Needs a person ({len(calls):,})", "red")]
    for call in calls[:most]:
        name = paint(printable(full_name(call["team"], call["member"])), "bold")
        age = format_duration(round(now - _seconds_of(call["since"])))
        lines.append(f"  {name}  " + paint(f"{call['label']}, for {age}", "dim"))
        lines += paragraph(f"{call['what']}. {call['remedy']}.", indent=4)
        lines.append(command_line(call["command"], indent=4))
    if len(calls) > most:
        lines.append(f"  and {len(calls) - most:,} more; `agentwatchd explain TEAM` spells out a team's")
    return [*lines, ""]


def _urgency(member: Json) -> tuple[bool, bool, int]:
    return not member["escalations"], member["hold"] == "offline", get_args(Tone).index(member["tone"])


def _style(member: Json) -> Style:
    return "red" if member["escalations"] else _STYLES[member["tone"]]


def _row(member: Json, now: float) -> tuple[str, ...]:
    hold, coming = member["held_by"], member["next"]
    if member["escalations"] and (not coming or coming["action"] == "escalate"):
        next_, because = "Needs a person", ", ".join(each["label"] for each in member["escalations"])
    elif coming:
        next_ = _timed(coming["label"], None if coming["action"] == "deliver" else coming["at"], now)
        because = coming["because"]
    else:
        next_, because = "-", ""
    return (
        full_name(member["team"], member["member"]),
        member["status"],
        str(member["agenda_size"]),
        str(member["nudges"]["total"]),
        _timed(hold["label"], hold["until"], now) if hold else "-",
        next_,
        because,
    )


def _timed(label: str, until: str | None, now: float) -> str:
    return f"{label} {format_duration(round(_seconds_of(until) - now))}" if until else label


def _footer(overview: Json, member_count: int) -> list[str]:
    teams = overview["teams"]
    notes = [
        f"{counted(member_count, 'member')} in {counted(len(teams), 'team')}. "
        "NEXT is what happens if nothing changes first.",
        "In sentences: agentwatchd explain TEAM/MEMBER",
    ]
    for remark, names in (
        ("Paused", [team["team"] for team in teams if team["paused"]]),
        ("In shadow mode, so nothing is sent", [team["team"] for team in teams if team["mode"] == "shadow"]),
        ("No members yet", [team["team"] for team in teams if not team["members"]]),
    ):
        if names:
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            notes.append(f"{remark}: {', '.join(names[:5])}{more}.")
    if overview["hidden"]:
        notes.append(_hidden(overview["hidden"]))
    return [""] * bool(member_count) + [line for note in notes for line in paragraph(note, "dim")]
