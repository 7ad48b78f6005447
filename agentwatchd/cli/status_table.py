"""The reply of `/v1/teams` as the lines that `status` prints. The words in them are the presenter's."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from agentwatchd.cli.table import (
    TONES,
    Style,
    columns,
    command_line,
    paint,
    paragraph,
    screen_width,
    shortened,
)
from agentwatchd.core.model.names import printable
from agentwatchd.core.model.times import format_duration
from agentwatchd.core.present.places import place_in_words
from agentwatchd.core.present.words import Tone, counted, full_name

Json = dict[str, Any]

MOST_CALLS = 5  # Spelled out in sentences. The table marks them all.
MOST_NAMES = 5
_HEADER = ("MEMBER", "STATE", "OPEN", "NUDGES", "HOLD", "NEXT", "BECAUSE", "SPEND", "WHERE")
_IF_KNOWN = ("BECAUSE", "SPEND", "WHERE")
_DISPENSABLE = ("BECAUSE", "NUDGES", "HOLD", "OPEN", "SPEND", "NEXT")  # In this order, until the table fits.
_NAME_WIDTH, _PLACE_WIDTH = 32, 24  # What the table may cut these to.
_URGENCY = {tone: rank for rank, tone in enumerate(get_args(Tone))}
_FIRST_STEPS = (
    ("agentwatchd setup", "connects the hosts that are installed"),
    ("agentwatchd doctor", "if a new session does not appear here"),
    ("agentwatchd demo", "to watch a scripted team first"),
)


def _seconds_of(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def render(overview: Json, now: float, height: int | None = None) -> list[str]:
    """With `height`, the table is cut so that the whole fits."""
    warnings = [line for text in _warnings(overview, now) for line in paragraph(text, "yellow")]
    if not overview["teams"]:
        return [*_empty(overview["hidden"]), *[""] * bool(warnings), *warnings]
    members = sorted((member for team in overview["teams"] for member in team["members"]), key=_urgency)
    most_calls = MOST_CALLS if height is None else min(max(height // 12, 1), MOST_CALLS)
    head = _attention(overview["attention"], members, now, most_calls)
    foot = [""] * bool(members) + warnings
    foot += [line for note in _notes(overview, members) for line in paragraph(note, "dim")]
    room = len(members) if height is None else max(height - len(head) - len(foot) - 1, 1)
    shown = members if room >= len(members) else members[: room - 1]
    header, *rows = _fitted(shown, now)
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
    return f"{counted(count, 'finished session')} hidden; --all shows {'them' if count > 1 else 'it'}."


def _attention(calls: list[Json], members: list[Json], now: float, most: int) -> list[str]:
    """A question is not escalated at once, and in a conversation never, so those get a line of their own."""
    lines = [paint(f"Needs a person ({len(calls):,})", "red")] if calls else []
    for call in calls[:most]:
        name = paint(printable(full_name(call["team"], call["member"])), "bold")
        age = format_duration(round(now - _seconds_of(call["since"])))
        also = f"; also {', '.join(call['also'])}" if call["also"] else ""
        lines.append(f"  {name}  " + paint(f"{call['label']}, for {age}{also}", "dim"))
        if call["place"] and (where := place_in_words(call["place"])):
            lines += paragraph(where, "dim", indent=4)
        lines += paragraph(f"{call['what']}. {call['remedy']}.", indent=4)
        lines.append(command_line(call["command"], indent=4))
    if len(calls) > most:
        lines.append(f"  and {len(calls) - most:,} more, which come first in the table")
    if waiting := [_name(each) for each in members if each["status_name"] == "waiting" and not _calls(each)]:
        lines += paragraph(_listed("Waiting for you", waiting), "yellow")
    return [*(lines or [paint("Nothing needs a person.", "green")]), ""]


def _name(member: Json) -> str:
    return full_name(member["team"], member["member"])


def _calls(member: Json) -> list[str]:
    return [each["label"] for each in member["escalations"] if each["needs_person"]]


def _urgency(member: Json) -> tuple[bool, bool, bool, int]:
    is_waiting, is_offline = member["status_name"] == "waiting", not member["live"]
    return not _calls(member), not is_waiting, is_offline, _URGENCY[member["tone"]]


def _style(member: Json) -> Style:
    return "red" if _calls(member) else TONES[member["tone"]]


def _fitted(members: list[Json], now: float) -> list[str]:
    """The table, within the terminal's width: long names are cut, then columns go, then places are cut."""
    home, width = f"{Path.home()}/", screen_width()
    cells = zip(_HEADER, *(_row(member, now, home) for member in members), strict=True)
    table = {column[0]: column for column in cells if column[0] not in _IF_KNOWN or any(column[1:])}

    def spare() -> int:
        return width + 2 - sum(max(map(len, column)) + 2 for column in table.values())

    def cut(name: str, least: int) -> None:
        if name in table and spare() < 0:
            most = max(max(map(len, table[name])) + spare(), least)
            table[name] = tuple(shortened(cell, most) for cell in table[name])

    cut("MEMBER", _NAME_WIDTH)
    may_be_cut = max(max(map(len, table.get("WHERE", [""]))) - 2 * _PLACE_WIDTH, 0)
    for name in _DISPENSABLE:
        if name == "NEXT":
            cut("WHERE", _PLACE_WIDTH)
            may_be_cut = 0
        if spare() + may_be_cut < 0:
            table.pop(name, None)
    cut("WHERE", _PLACE_WIDTH)
    return columns(list(zip(*table.values(), strict=True)))


def _row(member: Json, now: float, home: str) -> tuple[str, ...]:
    hold, coming, calls, tool = member["held_by"], member["next"], _calls(member), member["pending_tool"]
    if calls and (not coming or coming["action"] == "escalate"):
        next_, because = "Needs a person", ", ".join(calls)
    elif coming:
        next_ = _timed(coming["label"], None if coming["action"] == "deliver" else coming["at"], now)
        because = coming["because"]
    else:
        next_, because = "-", ""
    return (
        _name(member),
        member["status"] + (f" ({shortened(tool['name'], 20)})" if tool else ""),
        f"{member['agenda_size']}{' left over' if member['leftover'] else ''}",
        str(member["nudges"]["total"]),
        _timed(hold["label"], hold["until"], now) if hold else "-",
        next_,
        because,
        member["spend"]["text"] if member["spend"] else "",
        _where(member["place"], home),
    )


def _where(place: Json, home: str) -> str:
    """As in `"Fix the login" %3 ~/src/shop (main)`. A cut takes from the middle, so the directory is last."""
    directory, branch, title = place["directory"], place["branch"], place["title"]
    if directory and directory.startswith(home):
        directory = f"~/{directory.removeprefix(home)}"
    return " ".join(
        filter(None, (title and f'"{title}"', place["pane"], directory, branch and f"({branch})"))
    )


def _timed(label: str, until: str | None, now: float) -> str:
    return f"{label} {format_duration(round(_seconds_of(until) - now))}" if until else label


def _listed(remark: str, names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return f"{remark}: {', '.join(names[:MOST_NAMES])}{more}."


def _warnings(overview: Json, now: float) -> Iterator[str]:
    """What keeps the daemon from doing what a person may count on."""
    if pause := overview["all_paused"]:
        paused = _timed("Everything is paused" + " for" * bool(pause["until"]), pause["until"], now)
        yield f"{paused}. `agentwatchd resume --all` ends that."
    for kind in overview["limits_reached"]:
        yield f"The limit of {kind} is reached, so new ones are not supervised. The setting is limits.{kind}."
    if not overview["alert_channels"]:
        yield "No alert channel, so nobody is told. Add one: agentwatchd setup --alert URL"


def _notes(overview: Json, members: list[Json]) -> Iterator[str]:
    teams = overview["teams"]
    real = [team for team in teams if not team["solo"]]
    solos, teammates = len(teams) - len(real), sum(len(team["members"]) for team in real)
    who = [counted(solos, "session")] if solos else []
    who += [f"{counted(teammates, 'member')} in {counted(len(real), 'team')}"] if real else []
    spent = f", which used {overview['spend']['text']}" if overview["spend"] else ""
    yield f"{' and '.join(who)}{spent}. In sentences: agentwatchd explain NAME"
    for remark, names in (
        ("By team", [f"{team['team']} ({team['spend']['text']})" for team in real if team["spend"]]),
        ("Kept going", [_name(each) for each in members if each["kept_going"]]),
        (
            "Cannot be woken once idle",
            [_name(each) for each in members if each["live"] and not each["wakeable"]],
        ),
        ("Paused", [team["team"] for team in teams if team["paused"]]),
        ("In shadow mode, so nothing is sent", [team["team"] for team in teams if team["mode"] == "shadow"]),
        ("No members yet", [team["team"] for team in teams if not team["members"]]),
        ("Ignored", overview["ignored"]),
    ):
        if names:
            yield _listed(remark, names)
    if overview["hidden"]:
        yield _hidden(overview["hidden"])
