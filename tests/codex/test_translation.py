"""The translators, on what Codex 0.177.4 sent to a second client and to its hooks."""

import json
from pathlib import Path

import pytest

from agentwatchd.hosts.codex.notifications import Translator
from agentwatchd.hosts.codex.rollout import Rollout
from agentwatchd.hosts.codex.spend import Meter, totals_at
from agentwatchd.hosts.codex.translate import CodexHook, HookTranslator
from agentwatchd.hosts.codex.wire import (
    GoalNews,
    Notification,
    RateLimits,
    ThreadInfo,
    Tokens,
    TokenUsage,
    Turn,
)
from agentwatchd.hosts.codex.work import FREE_SCRIPT_CALLS, MAX_OPEN_CALLS, Calls
from agentwatchd.sessions.errors import ProviderError, classify
from agentwatchd.sessions.view import SessionView
from tests.support.tracking import events_of


def capture(name):
    lines = (Path(__file__).parent / "captures" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def translator():
    return Translator(resets_at=lambda: 5000.0, meter=Meter("m"))


def notified(messages):
    thread = translator()
    for message in messages:
        if "id" not in message:
            thread.feed(Notification.model_validate(message))
    return events_of(thread.take())


def rollout(*events):
    return Rollout(
        "".join(json.dumps({"type": "event_msg", "payload": each}) + "\n" for each in events).encode()
    )


def hooked(payloads, supervised=False, rows=()):
    thread, session = HookTranslator(), SessionView("s", turn_open=True)
    found = [
        seen for each in payloads for seen in thread.translate(CodexHook(**each), session, rollout(*rows))
    ]
    return events_of(found, headless=True, run="r" if supervised else None)


def kinds(events):
    return " ".join(event.type for event in events if event.type != "usage")


def of(kind, events):
    return [event for event in events if event.type == kind]


def hook(name, **fields):
    return {"hook_event_name": name, "session_id": "s", **fields}


def note(method, **params):
    return {"method": method, "params": {"turnId": "1", **params}, "emittedAtMs": 1000}


def turn(status="completed", turn_id="1", started=100, items=()):
    return {"id": turn_id, "status": status, "startedAt": started, "items": list(items)}


def said(text, **fields):
    return {"type": "agentMessage", "id": "m", "text": text, **fields}


PROMPT = {"type": "userMessage", "id": "u", "content": [{"type": "text", "text": "go"}]}
CALL = "step tool_started tool_finished"


def test_both_sources_tell_a_turn_alike():
    expected = f"turn_started {CALL} {CALL} step turn_settled"
    assert kinds(notified(capture("appserver-tool"))) == expected
    assert kinds(hooked(capture("hooks-tool-turn"))) == f"{expected} session_ended"


def test_steps_carry_the_hosts_times():
    messages = capture("appserver-tool")
    times = [event.at for event in notified(messages) if event.type == "step"]
    assert len(set(times)) == 3
    assert set(times) < {message["emittedAtMs"] / 1000 for message in messages}


def test_the_plan_is_the_agenda():
    for events in (notified(capture("appserver-plan")), hooked(capture("exec-and-hooks-plan"))):
        todos = next(event.todos for event in events if event.type == "todos_replaced")
        assert [(todo.text, todo.status) for todo in todos] == [("write", "in_progress"), ("test", "pending")]


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("e500", "failed"),
        ("e401", "fatal"),
        ("e429", "rate_limited"),
        ("e429ra", "rate_limited"),
        ("sse429", "rate_limited"),
        ("quota", "fatal"),
        ("usage", "rate_limited"),
        ("interrupt", "interrupted"),
    ],
)
def test_how_a_turn_ends(name, outcome):
    messages = capture(f"appserver-{name}")
    settled = next(event for event in notified(messages) if event.type == "turn_settled")
    assert (settled.outcome, settled.background) == (outcome, 0)
    assert settled.retry_at == {"usage": 5000, "sse429": settled.at + 0.2}.get(name)  # It says "in 200ms".
    for message in messages:  # Hooks get only this text.
        if message["method"] == "error" and not message["params"]["willRetry"]:
            assert classify(ProviderError(message["params"]["error"]["message"])).outcome == outcome


def test_the_reset_time_is_that_of_the_last_window_used_up():
    def window(used, at):
        return {"usedPercent": used, "resetsAt": at}

    assert RateLimits(primary=window(100, 10), secondary=window(40, 99)).resets_at == 10
    assert RateLimits(primary=window(100, 10), secondary=window(100, 99)).resets_at == 99
    assert RateLimits(primary=window(99, 10)).resets_at is None


def test_a_goals_turns_are_the_hosts_own():
    events = notified(capture("appserver-goal-interrupt"))
    assert [event.origin for event in events if event.type == "turn_started"] == ["host", "host"]


def test_an_approval_is_open_until_the_status_says_otherwise():
    assert "tool_started input_requested input_resolved tool_finished" in kinds(
        notified(capture("tui-approval"))
    )


def test_hooks_tell_of_interrupts_and_failures():
    *_, requested, settled = hooked(capture("hooks-permission-and-interrupt"))
    assert (requested.type, settled.outcome) == ("input_requested", "interrupted")
    *_, settled, ended = hooked(capture("exec-and-hooks-error"))
    assert (settled.outcome, ended.type) == ("rate_limited", "session_ended")


@pytest.mark.parametrize("supervised", [False, True])
def test_a_stop_can_continue_only_under_run(supervised):
    assert hooked(capture("hooks-tool-turn"), supervised)[-2].can_continue is supervised


@pytest.mark.parametrize(
    ("items", "asked"),
    [
        ([said("Which one?")], True),
        ([said("Why? Let me look."), said("Done.")], False),
        ([said("Meanwhile", questions=[{"title": "Which"}]), said("Done.")], True),
        ([{"type": "plan", "id": "p", "text": "1. Do it"}], True),
        ([said("Which one?"), PROMPT], False),
    ],
)
def test_asked(items, asked):
    messages = [note("item/completed", item=item) for item in items]
    events = notified([note("turn/started", turn=turn()), *messages, note("turn/completed", turn=turn())])
    assert (events[-1].ending == "needs_person") is asked


def test_a_command_left_running_is_background_work_and_its_output_opens_no_turn():
    command = {"type": "commandExecution", "id": "c", "command": "serve"}
    start, end = note("turn/started", turn=turn()), note("turn/completed", turn=turn())
    late = [
        note("item/commandExecution/outputDelta") | {"emittedAtMs": 99_000},
        note("item/completed", item=command),
    ]
    settled = notified([start, note("item/started", item=command), end, *late])[-1]
    assert (settled.type, settled.background) == ("turn_settled", 1)


@pytest.mark.parametrize(
    ("was_open", "latest", "expected"),
    [
        (False, turn(started=90), ""),
        (False, turn("interrupted", started=110), "turn_started turn_settled"),
        (False, turn("inProgress", started=110), "turn_started"),
        (True, turn("interrupted", started=90), "turn_settled"),
        (True, turn("inProgress", started=90), ""),
        (True, turn("interrupted", started=110), "turn_started turn_settled"),
    ],
)
def test_catching_up_tells_only_what_the_journal_lacks(was_open, latest, expected):
    thread = translator()
    thread.resume_from(SessionView("s", turn_open=was_open, heard_at=100))
    for _ in range(2):
        thread.recall(Turn.model_validate(latest | {"items": [PROMPT]}))
    events = events_of(thread.take())
    assert kinds(events) == expected
    assert all(event.outcome == "interrupted" for event in events if event.type == "turn_settled")


def test_a_scripts_calls_are_steps_only_when_they_loop():
    def steps(inputs, parallel=False):
        calls, events = Calls(), []
        for number, tool_input in enumerate(inputs):
            events += calls.start(f"exec-{number}", "Bash", tool_input, None)
            events += [] if parallel else calls.finish(f"exec-{number}", number, None)
        assert len(calls.open) <= MAX_OPEN_CALLS
        return kinds(events_of(events)).count("step")

    assert kinds(notified(capture("appserver-code-mode"))).count("step") == 2
    assert steps(range(FREE_SCRIPT_CALLS)) == steps(["same"] * 2000, parallel=True) == 0
    assert steps(["a", "b"] * 20) == 38
    assert steps(range(FREE_SCRIPT_CALLS + 31)) == 31


def test_waiting_for_a_subagent_is_no_repeat():
    calls = Calls()
    calls.start("1", "wait", {}, None)
    assert events_of(calls.finish("1", "timed out"))[0].kind == "wait"


def test_both_sources_count_each_model_call_once():
    for events in (notified(capture("appserver-tool")), hooked(capture("hooks-tool-turn"))):
        assert [(used.input, used.output) for used in of("usage", events)] == [(100, 10)] * 3


def test_totals_make_up_for_missed_calls_and_never_count_a_threads_past():
    def usage(calls):
        def tokens(times):
            return Tokens(input_tokens=100 * times, cached_input_tokens=60 * times, output_tokens=10 * times)

        return TokenUsage(total=tokens(calls), last=tokens(1))

    meter = Meter("m")
    first = meter.count(usage(50), None)
    assert (first.input, first.cache_read, first.output) == (40, 60, 10)
    assert meter.count(usage(50), None) is None
    assert Meter("m", totals_at(first.cursor)).count(usage(53), None).output == 30
    assert totals_at("-") is totals_at(None) is None


def test_a_partial_update_keeps_the_window_that_it_leaves_out():
    week = RateLimits(secondary={"usedPercent": 100, "resetsAt": 99})
    assert RateLimits(primary={"usedPercent": 100, "resetsAt": 10}).merged_into(week).resets_at == 99
    assert RateLimits().merged_into(week).resets_at == 99
    assert RateLimits(secondary={"usedPercent": 3, "resetsAt": 200}).merged_into(week).resets_at is None


def goal(status):
    return note("thread/goal/updated", goal={"status": status})


@pytest.mark.parametrize(
    ("statuses", "end", "told"),
    [
        (["active", "active", "budgetLimited", "budgetLimited"], "completed", ["active", "out_of_budget"]),
        (["paused"], "interrupted", ["paused"]),
        (["blocked"], "completed", ["blocked"]),
        (["active", "blocked"], "failed", ["active"]),
        (["active", "usageLimited"], "failed", ["active"]),
    ],
)
@pytest.mark.parametrize("late", [False, True])
def test_a_goal_is_told_when_it_changes_unless_an_error_stopped_it(statuses, end, told, late):
    news, ending = list(map(goal, statuses)), [note("turn/completed", turn=turn(end))]
    events = notified([note("turn/started", turn=turn()), *(ending + news if late else news + ending)])
    assert [event.goal for event in of("mode_changed", events)] == told


@pytest.mark.parametrize(("paused_at", "told"), [(90, []), (110, ["paused"])])
def test_a_goal_that_a_later_prompt_overruled_is_not_told_again(paused_at, told):
    thread, latest = translator(), Turn.model_validate(turn(started=100, items=[PROMPT]))
    thread.recall(latest)
    thread.recall_goal(GoalNews(goal={"status": "paused", "updatedAt": paused_at}), latest, None)
    thread.feed(Notification.model_validate(goal("paused")))  # Each subscription repeats it.
    assert [event.goal for event in of("mode_changed", events_of(thread.take()))] == told


def test_hooks_follow_a_goals_budget():
    created = {"goal": {"status": "active", "tokenBudget": 200, "tokensUsed": 0}}
    reply = hook(
        "PostModelRequest", status="completed", token_usage={"input_tokens": 100, "output_tokens": 10}
    )
    payloads = [hook("PostToolUse", tool_name="create_goal", tool_response=created), reply]
    assert [event.goal for event in of("mode_changed", hooked(payloads))] == ["active"]
    assert of("mode_changed", hooked([*payloads, reply]))[-1].goal == "out_of_budget"


def test_the_rollout_gives_hooks_the_mode_a_commands_failure_and_the_reset_time():
    rows = [
        {"type": "task_started", "collaboration_mode_kind": "default"},
        {"type": "task_started", "collaboration_mode_kind": "plan"},
        {"type": "item_completed", "item": {"id": "bad", "status": "failed"}},
        {"type": "item_completed", "item": {"id": "good", "status": "completed", "output": "bad"}},
        {"type": "token_count", "rate_limits": {"primary": {"used_percent": 100.0, "resets_at": 5000}}},
        {"type": "token_count", "rate_limits": None},
    ]
    calls = [hook("PostToolUse", tool_name="Bash", tool_use_id=call) for call in ("bad", "good")]
    limit = hook("PostModelRequest", status="failed", error="You've hit your usage limit. Try again later.")
    events = hooked([hook("UserPromptSubmit"), *calls, limit, hook("SessionEnd")], rows=rows)
    assert [event.planning for event in of("mode_changed", events)] == [True]
    assert [bool(event.failure) for event in of("tool_finished", events)] == [True, False]
    assert of("turn_settled", events)[0].retry_at == 5000


def test_commands_are_read_for_waits_and_for_the_same_failure():
    def ran(command, status):
        item = {"type": "commandExecution", "id": command, "command": f"/bin/bash -lc {command}"}
        return note("item/completed", item=item | {"status": status, "commandActions": [command]})

    commands = [ran("'sleep 10; sh ci.sh'", "completed"), ran("make", "failed"), ran("'make all'", "failed")]
    poll, first, second = of("tool_finished", notified([note("turn/started", turn=turn()), *commands]))
    assert (poll.kind, poll.failure) == ("wait", None)
    assert first.failure and (first.failure, first.action) == (second.failure, second.action)
    assert first.digest != second.digest


def test_both_sources_tell_a_compaction_as_a_step_without_a_tool():
    item = {"type": "contextCompaction", "id": "c"}
    totals = [note("thread/tokenUsage/updated", tokenUsage={"total": {"inputTokens": n}}) for n in (5, 9)]
    messages = [note("item/started", item=item), *totals, note("item/completed", item=item)]
    request = hook("PostModelRequest", kind="foreground_compaction", status="completed")
    for events in (notified([note("turn/started", turn=turn()), *messages]), hooked([request])):
        assert [step.toolless for step in of("step", events)] == [True]
        assert len(of("compacted", events)) == 1


@pytest.mark.parametrize(
    ("name", "title"), [("Parser work", "Parser work"), ("Fix the pa…", None), (None, None)]
)
def test_a_name_that_only_quotes_the_prompt_is_no_title(name, title):
    assert ThreadInfo(id="t", status={"type": "idle"}, name=name, preview="Fix  the parser").title == title
