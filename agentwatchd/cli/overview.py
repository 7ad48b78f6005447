"""The reply of `/v1/teams` as the lines that `status` prints."""

from datetime import datetime
from typing import Any

from agentwatchd.cli.common import counted, full_name
from agentwatchd.cli.table import Style, columns, command_line, paint, paragraph, screen_width
from agentwatchd.core.model.names import printable
from agentwatchd.core.model.times import format_duration

Json = dict[str, Any]

MOST_CALLS = 5  # Spelled out in sentences. The table marks them all.
_HEADER = ("MEMBER", "STATE", "OPEN", "NUDGES", "HOLD", "NEXT", "BECAUSE")
_ACTIONS = {"nudge": "nudge", "shadow_nudge": "shadow nudge", "notice": "notice", "escalate": "alert"}
_FIRST_STEPS = (
    ("agentwatchd connect claude", "or codex, opencode, gemini, copilot"),
    ("agentwatchd doctor", "if a new session does not appear here"),
    ("agentwatchd demo", "to watch a scripted team first"),
)


def seconds_of(moment: str) -> float:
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
        age = format_duration(round(now - seconds_of(call["since"])))
        lines.append(f"  {name}  " + paint(f"{call['reason']}, for {age}", "dim"))
        lines += paragraph(f"{call['what']}. {call['remedy']}.", indent=4)
        lines.append(command_line(call["command"], indent=4))
    if len(calls) > most:
        lines.append(f"  and {len(calls) - most:,} more; `agentwatchd explain TEAM` spells out a team's")
    return [*lines, ""]


def _urgency(member: Json) -> tuple[bool, ...]:
    return not member["escalations"], not _awaits_nudge(member), _is_away(member)


def _awaits_nudge(member: Json) -> bool:
    return bool(member["next"] and member["next"]["action"] != "escalate")


def _is_away(member: Json) -> bool:
    return bool(member["state"] == "inactive" or member["hold"] == "offline")


def _style(member: Json) -> Style:
    if member["escalations"]:
        return "red"
    return "yellow" if _awaits_nudge(member) else "dim" if _is_away(member) else ""


def _row(member: Json, now: float) -> tuple[str, ...]:
    hold, coming = member["hold"] or "-", member["next"]
    working = hold == "busy" and member["state"] != "inactive"
    if member["hold_until"]:
        hold += f" {_time_left(member['hold_until'], now)}"
    if member["escalations"] and (not coming or coming["action"] == "escalate"):
        next_, reason = "needs a person", ", ".join(each["reason"] for each in member["escalations"])
    elif coming is None:
        next_, reason = "-", ""
    elif coming["action"] == "deliver":
        next_, reason = "sending", coming["reason"]
    elif coming["reason"] in ("turn_hung", "tool_hung"):  # Every healthy turn has one of these ahead.
        next_, reason = f"alert if silent {_time_left(coming['at'], now)}", ""
    else:
        next_, reason = f"{_ACTIONS[coming['action']]} in {_time_left(coming['at'], now)}", coming["reason"]
    return (
        f"{member['team']}/{member['member']}",
        "working" if working else member["state"],
        str(member["agenda_size"]),
        str(member["nudges"]["total"]),
        hold,
        next_,
        reason,
    )


def _time_left(moment: str, now: float) -> str:
    return format_duration(round(seconds_of(moment) - now))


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
