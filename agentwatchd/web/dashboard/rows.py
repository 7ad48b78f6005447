"""One team or one member, as a line on a page. Each comes with the time at which it goes out of date."""

from collections.abc import Iterable
from typing import Any

from agentwatchd.core.model.state import WHOLE_TEAM, Incident, Member, Team
from agentwatchd.core.model.times import FOREVER, LONG_AGO, MINUTE
from agentwatchd.core.present import views
from agentwatchd.core.present.explain import explain_incident
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.holds import holds_on
from agentwatchd.web.dashboard.wording import hold_label, sentence, status

Part = dict[str, Any]

_LIMITS = {"nudges_per_fingerprint", "daily_limit", "storm_steps", "storm_window"}
# For this long after an event, a working member's line shows no countdown, which each step would move.
LIVELY_FOR = 30.0
LINGERS_FOR = 10 * MINUTE  # A lone member with nothing to do stays in sight for this long.


def soonest(times: Iterable[float], now: float) -> float:
    return min((at for at in times if at > now), default=FOREVER)


def _pause(team: Team, key: str, now: float) -> Part | None:
    until = team.pauses.get(key, LONG_AGO)
    return {"until": views.moment(until)} if until > now else None


def _attention(reason: str, incident: Incident, team: Team, member: str | None, now: float) -> Part:
    finding = explain_incident(reason, incident, team.name, member, now)
    return {**sentence(finding), "action": ESCALATIONS[reason].command}


def team_row(team: Team, now: float) -> tuple[Part, float]:
    row = {
        "order": team.order,
        "team": team.name,
        "mode": team.mode,
        "alone": len(team.members) == 1 and (team.solo or not team.board.tasks),
        "online": bool(team.online),
        "pause": _pause(team, WHOLE_TEAM, now),
        "source": team.board.source,
        "tasks": len(team.board.tasks),
        "attention": [_attention("board_stuck", team.stuck, team, None, now)] if team.stuck else [],
        "limits": team.policy.model_dump(include=_LIMITS),
    }
    return row, soonest([team.pauses.get(WHOLE_TEAM, LONG_AGO)], now)


def member_row(member: Member, now: float) -> tuple[Part, float]:
    team, policy, summary = member.team, member.team.policy, views.member_summary(member, now)
    hold, coming = summary["hold"], summary["next"]
    lively_until = member.last_event_at + min(
        LIVELY_FOR, policy.turn_hung_after / 2, policy.tool_hung_after / 2
    )
    lively = bool(member.busy) and not member.asking and not member.escalations and now < lively_until
    lingers_until = member.last_event_at + LINGERS_FOR
    if member.root:
        finished = not (member.agenda.size or member.busy) and now >= lingers_until
    else:
        finished = not member.agenda.size or (team.solo and not member.lost)
    lease_until = member.lease.until if member.lease else LONG_AGO
    label, tone = status(member, now)
    row = {
        "order": member.order,
        "of": team.order,
        "member": member.name,
        "host": member.host,
        "lead": member.lead,
        "state": summary["state"],
        "status": label,
        "tone": tone,
        "lively": lively,
        "finished": finished and not member.escalations,
        "open": member.agenda.size,
        "first": next((entry["subject"] for entry in member.agenda.entries(team.board.tasks, 1)), None),
        "hold": hold and {"name": hold, "label": hold_label(hold, team), "until": summary["hold_until"]},
        "lease_until": views.moment(lease_until) if lease_until > now else None,
        "pause": _pause(team, member.key, now),
        "next": None if lively or not coming else _next(coming),
        "nudges": summary["nudges"],
        "breakers": summary["breakers"],
        "attention": [
            _attention(reason, incident, team, member.name, now)
            for reason, incident in member.escalations.items()
        ],
    }
    endings = [
        *holds_on(member, now).values(),
        *(session.breaker.open_until for session in member.tripped.values()),
        *(at + policy.daily_window for at in member.budgets.sent_at),
        lease_until,
        team.pauses.get(member.key, LONG_AGO),
        lively_until if lively else LONG_AGO,
        lingers_until if member.root and not member.agenda.size else LONG_AGO,
    ]
    return row, soonest(endings, now)


def _next(coming: views.NextAction) -> Part:
    at = None if coming["action"] == "deliver" else coming["at"]
    return {"action": coming["action"], "reason": coming["reason"], "at": at}
