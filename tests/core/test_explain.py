"""A sentence for every hold, activation reason and escalation, from a story that leads to it."""

import pytest

from agentwatchd.core.model.decisions import Delivery
from agentwatchd.core.present.explain import explain
from agentwatchd.core.rules.activation import MESSAGE_REASONS
from agentwatchd.core.rules.escalation import ESCALATIONS
from agentwatchd.core.rules.holds import HOLDS
from agentwatchd.core.rules.reasons import by_name
from tests.support.events import event, stalled, storm, task
from tests.support.story import Story

START, JOIN = event("turn_started"), event("session_started")
REVIEW = task("2", "completed", "bo", review={"reviewer": "ana", "state": "requested"})


def ended(**how):
    return [task(), START, event("turn_settled", **how)]


def told(events, now=1, later=(), kind="hold", **policy):
    story = Story(**policy).at(0, *events)
    if later:
        story.at(100, *later)
    story.until(now)
    return {each["name"]: each for each in explain(story.member(), now) if each["kind"] == kind}


AGAIN = {"later": [START, event("turn_settled")]}
OUTAGE = {"outcome": "failed", "cause": "outage"}
IDLE_TURN = [START | {"origin": "host"}, event("turn_settled")]
JOB = event("keep_going", terms={"duration": 9e4, "check": "make test"})
LIST = event("todos_replaced", todos=[{"text": "Deploy", "status": "pending"}])
UNTIL_A_PROMPT = "This ends when a person starts a turn."
HOLD_CASES = {
    "told_to_stop": ([START | {"stops": True}], {}, f"to stop or to wait. {UNTIL_A_PROMPT}"),
    "reopened": ([JOIN | {"resumed": True}], {}, f"typed nothing since. {UNTIL_A_PROMPT}"),
    "reported_blocked": (
        [
            START,
            LIST,
            event("turn_settled", ending="unclear"),
            event("report", state="blocked", note="No key"),
        ],
        {},
        UNTIL_A_PROMPT,
    ),
    "goal_paused": ([event("mode_changed", goal="paused")], {}, "Its goal is paused."),
    "goal_blocked": ([event("mode_changed", goal="blocked")], {}, "Its goal is blocked."),
    "goal_out_of_budget": ([event("mode_changed", goal="out_of_budget")], {}, "used up its budget."),
    "plan_mode": ([event("mode_changed", planning=True)], {}, "This ends when it leaves plan mode."),
    "degenerate_reply": (ended(ending="degenerate"), {}, "over and over. This ends when a turn opens."),
    "provider_error": (ended(**OUTAGE), {}, "is resumed after a pause. This ends in 1m3"),
    "checking": (
        [JOB, START, event("turn_settled", ending="done")],
        {"now": 3},
        "This ends when the check ends.",
    ),
    "paused": ([JOIN, event("paused", until=601)], {}, "paused it. This ends in 10m, or when it is resumed."),
    "blind": ([JOIN, event("feed_lost")], {}, "is unknown. This ends when the feed is back."),
    "offline": ([event("member_joined")], {}, "no live session. This ends when a session starts."),
    "breaker_open": (storm(0), {}, "after the cool-down. The cool-down ends in 59s."),
    "waiting_on_human": ([event("input_requested")], {}, "This ends when a person responds."),
    "busy": ([START], {}, "It is working. This ends when its turn ends."),
    "interrupted": (
        ended(outcome="interrupted"),
        {},
        "stopped its last turn. This ends when a person starts a turn.",
    ),
    "asked": (ended(asked=True), {}, "question to its user. This ends when a person starts a turn."),
    "host_error": (ended(outcome="fatal"), {}, "cannot mend. This ends when a turn opens."),
    "rate_limited": (ended(outcome="rate_limited"), {}, "This ends in 14m59s, or when a turn opens."),
    "background_work": (ended(background=1), {}, "running. This ends in 29m59s, or when a turn opens."),
    "headless": (
        [event("session_started", headless=True)],
        {},
        "This ends when it runs under `agentwatchd run`.",
    ),
    "attended": (
        [START | {"origin": "person"}],
        {},
        "This ends in 9m59s, or when an operator asks for a nudge.",
    ),
    "opencode_quiet_window": (
        [event("member_joined", host="opencode"), *ended()],
        {},
        "task. This ends in 9m59s",
    ),
    "episode_spent": (ended(), {"now": 91}, "This ends when it takes a turn, reports or makes progress."),
    "cooldown": (ended(), {"now": 150}, "This ends in 5m, or when its agenda changes."),
    "suppressed": (ended(), {"now": 500, "nudges_per_fingerprint": 1, **AGAIN}, "when that budget is reset."),
}
NEXT_CASES = {
    "resume_after_error": (ended(**OUTAGE), "because its last turn ended in its provider's error"),
    "announced_work": (
        [START, event("turn_settled", ending="announces")],
        "in 1m29s it is nudged, because it stopped when",
    ),
    "keep_going": ([JOB, START, event("turn_settled", ending="offers")], "because it stopped halfway"),
    "manual_retry": ([*ended(), event("nudge_requested")], "in 1s it is nudged, because an operator asked"),
    "review_pickup_required": ([JOIN, REVIEW], "in 1s it is nudged, because a review is waiting"),
    "native_task_protocol_repair": (
        [event("member_joined", host="codex"), *ended()],
        "in 1s it is nudged, because its turn ended with its one task",
    ),
    "native_stale_in_progress": ([JOIN, task()], "in 5m59s it is nudged, because its work in progress"),
    "native_stale_assigned_work": (
        [JOIN, task(status="pending")],
        "in 5m59s it is nudged, because its assigned",
    ),
    "targeted_recovery": (ended(), "in 1m29s it is nudged, because it stopped with work left"),
}
ESCALATION_CASES = {
    "work_sync_suppressed_no_accepted_report": (
        ended(),
        {"nudges_per_fingerprint": 1, **AGAIN},
        "brought no report",
    ),
    "no_progress": (ended(), {"nudges_without_progress": 1, **AGAIN}, "brought no progress"),
    "daily_limit": (ended(), {"daily_limit": 1, **AGAIN}, "nudges for a day (for 1h52m)"),
    "nudge_unanswered": (ended(), {}, "did not wake it (for 1h58m)"),
    "member_blocked": (
        [*ended(), event("report", state="blocked", note="No key")],
        {},
        'blocked: "No key" (for 2h)',
    ),
    "waiting_on_human": ([event("input_requested")], {}, "waiting for a person (for 2h). Answer it"),
    "rate_limited": (
        ended(outcome="rate_limited", retry_at=9e5),
        {},
        "rate-limited for a long time (for 2h)",
    ),
    "turn_hung": ([START], {}, "turn has gone silent (for 2h)"),
    "tool_hung": ([event("tool_started")], {}, "tool call has gone silent (for 2h)"),
    "host_error": (ended(outcome="fatal"), {}, "cannot mend (for 2h). Mend the cause"),
    "feed_lost": ([JOIN, event("feed_lost")], {}, "feed is lost (for 2h)"),
    "member_offline": (
        [*ended(), event("session_ended", outcome="lost")],
        {},
        "work and no session (for 2h)",
    ),
    "overdue": ([JOIN, task()], {"overdue_after": "1h", "stale_after": "1d"}, "without progress (for 2h)"),
    "halt_failed": (storm(0), {"trips_to_latch": 1, "later": [event("step")]}, "Stop its process by hand"),
    "breaker_open": (storm(0), {}, "halted for taking steps faster than any real work does (31 times since"),
    "provider_down": (
        ended(**OUTAGE),
        {"later": [START, event("turn_settled", **OUTAGE)]},
        "failing for a long time (for 2h)",
    ),
    "session_lost": (
        [
            event("session_started", host="claude", cwd="/my shop"),
            START,
            event("session_ended", outcome="lost"),
        ],
        {},
        "resume it with `cd '/my shop' && claude --resume main`",
    ),
    "degenerate_reply": (ended(ending="degenerate"), {}, "repeated itself over and over (for 2h)"),
    "same_failure": ([event("tool_finished", tool="ssh", failure="no")] * 15, {}, '("ssh", 15 times since'),
    "idle_turns": (
        IDLE_TURN * 19,
        {"later": IDLE_TURN, "idle_turns_window": "1m"},
        "nothing new (20 times since",
    ),
    "compaction_loop": (
        [event("compacted")] * 5,
        {"compaction_window": "1d"},
        "over and over (5 times since",
    ),
    "subagent_storm": (
        [JOIN, *(event("session_started", session=str(n), parent="main") for n in range(40))],
        {"subagent_window": "1d"},
        "starting subagents (40 times since",
    ),
}


@pytest.mark.parametrize("hold", HOLDS)
def test_holds(hold):
    events, options, words = HOLD_CASES[hold]
    assert words in told(events, **options)[hold]["text"]


@pytest.mark.parametrize("reason", NEXT_CASES)
def test_activations(reason):
    events, words = NEXT_CASES[reason]
    assert words in told(events, kind="next")[reason]["text"]


@pytest.mark.parametrize("reason", ESCALATION_CASES)
def test_escalations(reason):
    events, options, words = ESCALATION_CASES[reason]
    finding = told(events, 7200, kind="escalation", **options)[reason]
    assert words in finding["text"]
    assert finding["command"].startswith("agentwatchd ")


def test_the_remaining_reasons():
    assert MESSAGE_REASONS.keys() - NEXT_CASES.keys() == {"shadow_ready", "team_notice", "check_failed"}
    assert ESCALATIONS.keys() - ESCALATION_CASES.keys() == {"undeliverable", "board_stuck", "check_error"}
    ready = told(ended(), kind="next", mode="auto", auto_observation="0s", auto_evaluations=0)
    assert "observed for long enough" in ready["shadow_ready"]["text"]
    assert "not sent (shadow mode)" in told(ended(), kind="next", mode="shadow")["targeted_recovery"]["text"]

    story = Story().at(
        0, *stalled(), event("member_joined", "lead", lead=True), event("session_started", "lead")
    )
    story.at(0, task("9", owner="gone")).world.advance(360)
    world = story.world
    assert "on its way, because it leads a team" in explain(story.member("lead"), 360)[-1]["text"]
    (stuck,) = explain(world.team("t"), 360)
    assert ('task "9"' in stuck["text"], stuck["command"]) == (True, "agentwatchd task list t")
    world.record(Delivery.of(world.decided[0], 360, "undeliverable"))
    world.advance(361)
    assert "could not be delivered (for 1s). Type in its session" in explain(story.member(), 361)[-2]["text"]


def test_a_command_quotes_its_name_and_a_teams_pause_is_resumed_for_the_team():
    story = Story().at(
        0, event("turn_settled", "a;b", "my team", outcome="interrupted"), event("paused", None, "my team")
    )
    commands = [each["command"] for each in explain(story.member("a;b", "my team"), 0) if each["command"]]
    assert commands == ["agentwatchd resume 'my team'", "agentwatchd nudge 'my team/a;b'"]


def test_a_lead_hears_of_the_notice_that_it_will_be_sent():
    lead = [event("member_joined", "lead", lead=True), event("turn_settled", "lead", background=1)]
    story = Story().at(0, *lead, task("9", owner="gone"))
    assert "in 30m it is sent a notice" in explain(story.member("lead"), 0)[-1]["text"]
    story.until(400)
    assert story.view("lead")["next"]["action"] == "notice"
    assert "in 23m20s it is sent a notice" in explain(story.member("lead"), 400)[-1]["text"]
    assert story.until(2000, "notice") == [(1800, "notice", "team_notice")]


def test_a_lead_hears_of_the_notice_about_a_teammate_who_is_running_out_of_nudges():
    lead = [event("member_joined", "lead", lead=True), event("session_started", "lead")]
    story = Story(nudges_per_fingerprint=1).at(0, *lead, *stalled()).at(100, START, event("turn_settled"))
    assert "in 5m50s it is sent a notice" in explain(story.member("lead"), 100)[-1]["text"]
    assert story.until(2000, "notice") == [(450, "notice", "team_notice")]


def test_in_shadow_mode_nothing_is_said_to_be_sent():
    assert "recorded for it, and not sent" in told(ended(), 150, mode="shadow")["cooldown"]["text"]
    assert "recorded but not sent" in told([START], kind="next", mode="shadow")["turn_hung"]["text"]


def test_a_name_is_declared_once():
    with pytest.raises(ValueError, match="same name"):
        by_name(*HOLDS.values(), HOLDS["paused"])
