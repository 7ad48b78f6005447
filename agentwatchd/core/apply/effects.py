"""What each decision, and each of an operator's commands, does to a member."""

from agentwatchd.core.apply import jobs, loops, sessions, turns
from agentwatchd.core.model import decisions as de
from agentwatchd.core.model.state import WHOLE_TEAM, Budgets, Incident, Member, Outstanding, RootHolds, Team
from agentwatchd.core.model.times import LONG_AGO
from agentwatchd.core.rules import reports, work
from agentwatchd.core.rules.activation import RESUME
from agentwatchd.core.rules.budgets import BUDGETS
from agentwatchd.core.rules.escalation import BREAKER_OPEN


def apply_to_member(member: Member, decision: de.Decision) -> None:
    team = member.team
    match decision:
        case de.Stall():
            member.stall = decision.reason
        case de.Accept():
            team.observed.reports += 1
            reports.accept(member, decision)
            _follow_report(member)
        case de.Warn() if session := member.sessions.get(decision.session):
            session.breaker.warned = True
        case de.Check() | de.Checked() | de.News():
            jobs.record(member, decision)
        case de.Refuse():
            team.observed.reports += 1
            team.observed.refusals += 1
        case de.Nudge():
            _nudge(member, decision)
        case de.Notice():
            member.notices += 1
            member.outstanding = Outstanding(
                decision.id, decision.session, decision.reason, about=decision.about
            )
        case de.Delivery():
            _delivery(member, decision)
        case de.Trip():
            _trip(member, decision)
        case de.Escalate():
            member.escalations[decision.reason] = Incident(
                decision.since,
                decision.at,
                decision.detail,
                evidence=decision.evidence,
                shadow=decision.shadow,
            )
            member.blocked_raised |= decision.reason == "member_blocked"
            if decision.reason in BUDGETS and not member.lead:
                _set_untold(team, member.key, True)
        case de.Resolve():
            member.escalations.pop(decision.reason, None)
            if decision.reason != "overdue" and (root := member.root) and (root.judged or root.host):
                member.overdue_from = decision.at  # A person has been told why those hours brought nothing.
            if decision.reason in BUDGETS:
                _set_untold(team, member.key, False)
        case de.Forget():
            for session_id in decision.sessions:
                member.sessions.pop(session_id, None)


def apply_to_team(team: Team, decision: de.Escalate | de.Resolve) -> None:
    team.stuck = None
    if isinstance(decision, de.Escalate):
        team.stuck = Incident(decision.since, decision.at, snags=decision.snags, shadow=decision.shadow)
    _set_untold(team, WHOLE_TEAM, team.stuck is not None)


def _set_untold(team: Team, key: str, untold: bool) -> None:
    team.untold = [other for other in team.untold if other != key] + [key] * untold


def _follow_report(member: Member) -> None:
    """A conversation that is blocked waits for its person, for as long as that person is told so."""
    root = member.root
    if member.blocked_at is None:
        member.unblock()
    elif root and (root.judged or root.host) and not (member.pushed or member.agenda.has_tasks):
        root.stopped_by = root.stopped_by or "reported_blocked"


def _nudge(member: Member, nudge: de.Nudge) -> None:
    member.nudges += 1
    observed = member.team.observed
    observed.ready |= nudge.reason == "shadow_ready"
    if nudge.trial:
        observed.would_be_nudges += 1
        member.episode.tried = True
        return
    # Spent from now, since the turn that the nudge starts is often seen before its delivery is confirmed.
    member.episode.spent = True
    if nudge.shadow:
        member.cooldown_from, member.manual_retry = nudge.at, False
        return
    budgets = member.budgets
    budgets.on_fingerprint += 1
    budgets.without_progress += 1
    budgets.sent_at = [*budgets.sent_at, nudge.at][-member.team.policy.daily_limit - 1 :]
    budgets.awaits_turn, budgets.refunded = True, False
    member.outstanding = Outstanding(nudge.id, nudge.session, nudge.reason, nudge.fingerprint)


def _delivery(member: Member, delivery: de.Delivery) -> None:
    message, episode = member.outstanding, member.episode
    if message is None or message.id != delivery.id:
        return
    member.outstanding = None
    superseded = delivery.outcome == "superseded"
    if delivery.host_busy:
        # The host knows something that its events have not told. Asking again at once would be a loop.
        member.host_busy_until = delivery.at + max(member.team.policy.idle_grace, 1)
    if message.fingerprint is None:
        for key in () if superseded else message.about:
            _set_untold(member.team, key, False)
        return
    if message.reason == "manual_retry" and not superseded:
        member.manual_retry = False
    if delivery.outcome in ("delivered", "unconfirmed"):
        if message.fingerprint == member.agenda.fingerprint and message.reason != RESUME:
            member.cooldown_from = delivery.at
        if episode.spent:
            episode.delivered_at = delivery.at
        return
    member.budgets.refund()
    del member.budgets.sent_at[-1:]
    if superseded:
        episode.spent = False
    elif episode.spent:
        episode.undeliverable_at = delivery.at


def _trip(member: Member, trip: de.Trip) -> None:
    if (session := member.sessions.get(trip.session)) is None:
        return
    session.breaker.clear_counts()
    if trip.shadow:
        session.breaker.tripped_at = trip.at
        return
    loops.forget(member, session)
    session.breaker.trip(trip.reason, trip.at, trip.until, member.team.policy)
    turns.close_turn(member, session, trip.at, session.previous_event_at)
    if not session.ended:
        member.escalations[BREAKER_OPEN] = Incident(trip.at, trip.at, trip.reason, evidence=trip.evidence)


def request_retry(member: Member, now: float) -> None:
    member.before_excuse_ends(now)
    member.manual_retry = takes_retry(member, now)
    if root := member.last_root:  # Even one that has ended, since it may revive.
        root.interrupted, root.asked_at, root.stopped_by = False, None, None
    member.holds, member.budgets, member.cooldown_from = RootHolds(), Budgets(), LONG_AGO
    member.host_busy_until, member.retry_requested_at = LONG_AGO, now
    if member.lease and member.lease.state == "blocked":  # The operator has cleared the obstacle.
        member.lease = member.blocked_at = None
    member.new_episode()


def takes_retry(member: Member, now: float) -> bool:
    """Whether an operator's nudge would be sent, once nothing holds it."""
    return member.state(now) != "still_working" and work.can_be_asked_to_go_on(member)


def reset_breakers(member: Member, session_id: str | None, now: float) -> None:
    member.before_excuse_ends(now)
    root = member.root
    was_halted = root is not None and root.breaker.reason is not None and session_id in (None, root.id)
    for session in member.sessions.values():
        if session_id in (None, session.id):
            if session.breaker.reason == "spend":
                jobs.restart_meter(member)
            session.breaker.reset()
            loops.forget(member, session)
            sessions.track(member, session)
    if root and was_halted and (root.judged or root.host) and root.ending != "done":
        root.stopped_by = None if root.stopped_by == "goal_paused" else root.stopped_by  # The halt paused it.
        member.manual_retry = takes_retry(member, now) and not member.excused
