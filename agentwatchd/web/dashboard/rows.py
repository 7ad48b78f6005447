"""One team or one member, as a line on a page. Each comes with the time at which it goes out of date.

A line holds times and never durations, so that it stays the same while the page counts.
"""

from typing import Any

from agentwatchd.core.model.state import WHOLE_TEAM, Member, Team
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.model.traits import GENERIC
from agentwatchd.core.present import views
from agentwatchd.core.present.attention import call_for, pressing
from agentwatchd.core.present.explain import Sentence, escalations
from agentwatchd.core.present.spending import spend_view, total
from agentwatchd.core.present.status import changes_at, is_finished, soonest, status_of
from agentwatchd.core.rules.escalation import BREAKER_OPEN, ESCALATIONS
from agentwatchd.hosts.catalog import title_of

Part = dict[str, Any]

_LIMITS = {"nudges_per_fingerprint", "daily_limit", "storm_steps", "storm_window"}
_HALTS = {BREAKER_OPEN, "halt_failed"}
# For this long after an event, a working member's line shows no countdown or tool, which each step moves.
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


def pause_part(until: float, now: float) -> Part | None:
    return {"until": views.moment(until)} if until > now else None


def _call(subject: Member | Team) -> Part | None:
    """Its one entry under "Needs a person"."""
    if (call := call_for(subject)) is None:
        return None
    return {
        **sentence_part(escalations(subject)[0]),
        "rank": call["rank"],
        "raised_at": call["raised_at"],
        "also": call["also"],
        "action": ESCALATIONS[call["reason"]].command,
        "is_halt": isinstance(subject, Member) and not _HALTS.isdisjoint(pressing(subject)),
    }


def team_spend(team: Team) -> str | None:
    """It is no part of the team's line, since a change in that redraws every member's."""
    spend = spend_view(total(member.spend for member in team.members.values()))
    return spend["text"] if spend else None


def team_row(team: Team, now: float) -> tuple[Part, float]:
    row = {
        "order": team.order,
        "team": team.name,
        "mode": team.mode,
        "solo": team.solo,
        "alone": len(team.members) == 1 and (team.solo or not team.board.tasks),
        "finished": is_finished(team, now),
        "online": bool(team.online),
        "pause": pause_part(team.pauses.get(WHOLE_TEAM, LONG_AGO), now),
        "source": team.board.source,
        "tasks": len(team.board.tasks),
        "call": _call(team),
        "limits": team.policy.model_dump(include=_LIMITS),
    }
    return row, soonest([team.pauses.get(WHOLE_TEAM, LONG_AGO)], now)


def member_row(member: Member, now: float) -> tuple[Part, float]:
    team, policy, summary = member.team, member.team.policy, views.member_summary(member, now)
    lively_until = member.last_event_at + min(
        LIVELY_FOR, policy.turn_hung_after / 2, policy.tool_hung_after / 2
    )
    lively = summary["status_name"] == "working" and not member.escalations and now < lively_until
    coming = summary["next"]
    row = {
        "order": member.order,
        "of": team.order,
        "member": member.name,
        "host": None if member.host == GENERIC else title_of(member.host),
        "lead": member.lead,
        "state": summary["state"],
        "status": status_of(member, now).label,
        "status_until": summary["status_until"],
        "tone": summary["tone"],
        "lively": lively,
        "place": summary["place"],
        "tool": None if lively else summary["pending_tool"],
        "spend": summary["spend"]["text"] if summary["spend"] else None,
        "kept_going": summary["kept_going"],
        "job": summary["job"],
        "unwakeable": summary["live"] and not summary["wakeable"],
        "queued": member.manual_retry,
        "leftover": summary["leftover"],
        "open": member.agenda.size,
        "first": next((entry["subject"] for entry in member.agenda.entries(team.board.tasks, 1)), None),
        "hold": summary["held_by"],
        "pause": pause_part(team.pauses.get(member.key, LONG_AGO), now),
        "next": None if lively or not coming else _next(coming),
        "nudges": summary["nudges"],
        "breakers": summary["breakers"],
        "call": _call(member),
    }
    return row, soonest([changes_at(member, now), lively_until if lively else LONG_AGO], now)


def _next(coming: views.NextAction) -> Part:
    at = None if coming["action"] == "deliver" else coming["at"]
    return {"action": coming["action"], "reason": coming["reason"], "label": coming["label"], "at": at}
