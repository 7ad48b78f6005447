"""One team or one member, as a line on a page. Each comes with the time at which it goes out of date.

A line holds times and never durations, so that it stays the same while the page counts.
"""

from typing import Any

from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.model.traits import GENERIC
from agentwatchd.core.present import views
from agentwatchd.core.present.explain import Sentence, escalations
from agentwatchd.core.present.status import changes_at, is_finished, soonest
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.hosts.catalog import title_of

Part = dict[str, Any]

_LIMITS = {"nudges_per_fingerprint", "daily_limit", "storm_steps", "storm_window"}
# For this long after an event, a working member's line shows no countdown, which each step would move.
LIVELY_FOR = 30.0


def sentence_part(sentence: Sentence) -> Part:
    at = None if sentence.counts is None else views.moment(sentence.counts)
    return {
        "kind": sentence.kind,
        "name": sentence.name,
        "text": sentence.text,
        "at": at,
        "tail": sentence.tail,
    }


def _pause(team: Team, key: str, now: float) -> Part | None:
    until = team.pauses.get(key, LONG_AGO)
    return {"until": views.moment(until)} if until > now else None


def _attention(subject: Member | Team) -> list[Part]:
    return [
        {**sentence_part(each), "action": ESCALATIONS[each.name].command} for each in escalations(subject)
    ]


def team_row(team: Team, now: float) -> tuple[Part, float]:
    row = {
        "order": team.order,
        "team": team.name,
        "mode": team.mode,
        "alone": len(team.members) == 1 and (team.solo or not team.board.tasks),
        "finished": is_finished(team, now),
        "online": bool(team.online),
        "pause": _pause(team, WHOLE_TEAM, now),
        "source": team.board.source,
        "tasks": len(team.board.tasks),
        "attention": _attention(team),
        "limits": team.policy.model_dump(include=_LIMITS),
    }
    return row, soonest([team.pauses.get(WHOLE_TEAM, LONG_AGO)], now)


def member_row(member: Member, now: float) -> tuple[Part, float]:
    team, policy, summary = member.team, member.team.policy, views.member_summary(member, now)
    lively_until = member.last_event_at + min(
        LIVELY_FOR, policy.turn_hung_after / 2, policy.tool_hung_after / 2
    )
    lively = bool(member.busy) and not member.asking and not member.escalations and now < lively_until
    coming = summary["next"]
    row = {
        "order": member.order,
        "of": team.order,
        "member": member.name,
        "host": None if member.host == GENERIC else title_of(member.host),
        "lead": member.lead,
        "state": summary["state"],
        "status": summary["status"],
        "tone": summary["tone"],
        "lively": lively,
        "open": member.agenda.size,
        "first": next((entry["subject"] for entry in member.agenda.entries(team.board.tasks, 1)), None),
        "hold": summary["held_by"],
        "pause": _pause(team, member.key, now),
        "next": None if lively or not coming else _next(coming),
        "nudges": summary["nudges"],
        "breakers": summary["breakers"],
        "attention": _attention(member),
    }
    return row, soonest([changes_at(member, now), lively_until if lively else LONG_AGO], now)


def _next(coming: views.NextAction) -> Part:
    at = None if coming["action"] == "deliver" else coming["at"]
    return {"action": coming["action"], "reason": coming["reason"], "label": coming["label"], "at": at}
