"""Everything that keeps a nudge from going out, in the order in which it is shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from agentwatchd.core.model.state import Member, Word
from agentwatchd.core.model.times import FOREVER, LONG_AGO
from agentwatchd.core.rules import work
from agentwatchd.core.rules.budgets import BUDGETS
from agentwatchd.core.rules.reasons import Reason, Verb, by_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Hold(Reason):
    # Its end: `FOREVER` if only an event can lift it, and any past time if it does not apply.
    until: Callable[[Member], float]
    ends: str  # Completes "This ends when".
    command: Verb | None
    while_offline: bool = False  # It also applies to a member without a session.
    # A run that waits at its stop hook cannot be woken later, so waiting this out would only lose it.
    skipped_inline: bool = False
    rations: bool = False  # It only spaces or limits nudges, and says nothing of the work.
    follows_nudge: bool = False  # Its words speak of a nudge, which in shadow mode was only recorded.


def _is_urgent(member: Member) -> bool:
    """Nobody would wait for a person, or for more signs, before waking it."""
    return member.manual_retry or member.holds.awaits_resume or work.has_announced(member) or member.pushed


def _word(name: Word, label: str, says: str) -> Hold:
    def until(member: Member) -> float:
        return FOREVER if member.root and member.root.stopped_by == name else LONG_AGO

    return Hold(
        name=name, until=until, label=label, says=says, ends="a person starts a turn", command="nudge"
    )


def _told_to_stop_until(member: Member) -> float:
    """Such a prompt can ask for work first, so a turn that an error cut off at its work is resumed."""
    was_told = member.root is not None and member.root.stopped_by == "told_to_stop"
    return FOREVER if was_told and not work.was_cut_off_at_work(member) else LONG_AGO


def _quiet_window_until(member: Member) -> float:
    if member.agenda.in_progress and member.traits.has_quiet_window and not _is_urgent(member):
        return member.unsynced_since + member.team.policy.opencode_quiet_window
    return LONG_AGO


def _suppressed_until(member: Member) -> float:
    until = LONG_AGO
    for reason in member.escalations:
        if reason in BUDGETS:
            until = max(until, BUDGETS[reason].spent_until(member.budgets, member.team.policy))
    return until


HOLDS = by_name(
    Hold(
        name="paused",
        until=lambda member: member.paused_until,
        label="Paused",
        says="An operator paused it",
        ends="it is resumed",
        command="resume",
        while_offline=True,
    ),
    Hold(
        name="blind",
        until=lambda member: LONG_AGO if member.blind_since is None else FOREVER,
        label="Feed lost",
        says="Its host's feed is lost, so its state is unknown",
        ends="the feed is back",
        command="doctor",
        while_offline=True,
    ),
    Hold(
        name="offline",
        until=lambda member: LONG_AGO if member.root else FOREVER,
        label="No session",
        says="It has no live session",
        ends="a session starts",
        command=None,
        while_offline=True,
    ),
    Hold(
        name="breaker_open",
        until=lambda member: FOREVER if member.root and member.root.breaker.reason else LONG_AGO,
        label="Breaker open",
        says="Its circuit breaker has tripped",
        ends="it is reset, or a turn opens after the cool-down",
        command="reset",
    ),
    Hold(
        name="waiting_on_human",
        until=lambda member: FOREVER if member.asking else LONG_AGO,
        label="Waiting for a person",
        says="It is waiting for a permission or an answer",
        ends="a person responds",
        command=None,
    ),
    Hold(
        name="rate_limited",
        until=lambda member: limit.until if (limit := member.holds.rate_limit) else LONG_AGO,
        label="Rate-limited",
        says="Its provider has rate-limited it",
        ends="a turn opens",
        command="nudge",
    ),
    Hold(
        name="busy",
        until=lambda member: FOREVER if member.busy else member.host_busy_until,
        label="Turn open",
        says="It is working",
        ends="its turn ends",
        command=None,
    ),
    Hold(
        name="interrupted",
        until=lambda member: FOREVER if member.root and member.root.interrupted else LONG_AGO,
        label="Stopped by a person",
        says="A person stopped its last turn",
        ends="a person starts a turn",
        command="nudge",
    ),
    replace(
        _word("told_to_stop", "Told to stop", "Its user told it to stop or to wait"),
        until=_told_to_stop_until,
    ),
    _word("reopened", "Reopened", "A person reopened its session, and has typed nothing since"),
    _word("reported_blocked", "Blocked", "It reported that it is blocked"),
    _word("goal_paused", "Goal paused", "Its goal is paused"),
    _word("goal_blocked", "Goal blocked", "Its goal is blocked"),
    _word("goal_out_of_budget", "Goal out of budget", "Its goal has used up its budget"),
    Hold(
        name="plan_mode",
        until=lambda member: (
            FOREVER if member.root and member.root.planning and not member.manual_retry else LONG_AGO
        ),
        label="Plan mode",
        says="It is in plan mode, where the next move is the person's",
        ends="it leaves plan mode",
        command=None,
    ),
    Hold(
        name="degenerate_reply",
        until=lambda member: (
            FOREVER
            if member.root and member.root.ending == "degenerate" and not member.manual_retry
            else LONG_AGO
        ),
        label="Garbled reply",
        says="Its last reply repeated itself over and over",
        ends="a turn opens",
        command="nudge",
    ),
    Hold(
        name="asked",
        until=lambda member: LONG_AGO if member.asked_at is None else FOREVER,
        label="Asked its user",
        says="Its last turn ended on a question to its user",
        ends="a person starts a turn",
        command="nudge",
    ),
    Hold(
        name="host_error",
        until=lambda member: LONG_AGO if member.holds.fatal_at is None else FOREVER,
        label="Fatal error",
        says="Its last turn failed in a way that a nudge cannot mend",
        ends="a turn opens",
        command="nudge",
    ),
    Hold(
        name="provider_error",
        until=lambda member: outage.until if (outage := member.holds.outage) else LONG_AGO,
        label="Provider error",
        says="Its last turn failed on its provider's error, and is resumed after a pause",
        ends="a turn opens",
        command="nudge",
    ),
    Hold(
        name="checking",
        until=lambda member: FOREVER if member.check and member.check.state == "running" else LONG_AGO,
        label="Checking",
        says="The check of its work is running",
        ends="the check ends",
        command=None,
    ),
    Hold(
        name="background_work",
        until=lambda member: member.holds.background_until,
        label="Background work",
        says="It left background work running",
        ends="a turn opens",
        command="nudge",
    ),
    Hold(
        name="headless",
        until=lambda member: FOREVER if member.root and member.root.headless else LONG_AGO,
        label="Headless run",
        says="It is a headless run, which cannot be woken",
        ends="it runs under `agentwatchd run`",
        command=None,
        skipped_inline=True,
    ),
    Hold(
        name="attended",
        until=lambda member: (
            member.idle_since + member.team.policy.attended
            if member.holds.attended and not _is_urgent(member)
            else LONG_AGO
        ),
        label="A person is there",
        says="A person has been typing in its session",
        ends="an operator asks for a nudge",
        command="nudge",
        skipped_inline=True,
    ),
    Hold(
        name="opencode_quiet_window",
        until=_quiet_window_until,
        label="Early in its task",
        says="OpenCode is left alone early in a task",
        ends="nothing is in progress any more",
        command="nudge",
        skipped_inline=True,
    ),
    Hold(
        name="episode_spent",
        until=lambda member: FOREVER if member.has_had_its_nudge else LONG_AGO,
        label="Already nudged",
        says="It has had its one nudge for this idle stretch",
        ends="it takes a turn, reports or makes progress",
        rations=True,
        command="nudge",
        follows_nudge=True,
    ),
    Hold(
        name="cooldown",
        until=lambda member: (
            LONG_AGO
            if member.manual_retry or member.holds.awaits_resume
            else member.cooldown_from + member.team.policy.cooldown
        ),
        label="Nudged lately",
        says="It was nudged about this agenda a short while ago",
        ends="its agenda changes",
        command="nudge",
        skipped_inline=True,
        follows_nudge=True,
    ),
    Hold(
        name="suppressed",
        until=_suppressed_until,
        label="Out of nudges",
        says="It has used up a budget of nudges",
        ends="that budget is reset",
        rations=True,
        command="nudge",
    ),
)
SKIPPED_INLINE = tuple(name for name, hold in HOLDS.items() if hold.skipped_inline)
_ONLINE = tuple((name, hold.until) for name, hold in HOLDS.items())
_OFFLINE = tuple((name, hold.until) for name, hold in HOLDS.items() if hold.while_offline)


def holds_on(member: Member, now: float) -> dict[str, float]:
    """Each hold that applies, with its end."""
    holds = {}
    for name, until in _ONLINE if member.root else _OFFLINE:
        if (end := until(member)) > now:
            holds[name] = end
    return holds
