"""The translators, on what Codex 0.177.4 sent to a second client and to its hooks."""

import json
from pathlib import Path

import pytest

from agentwatchd.hosts.codex.notifications import Translator
from agentwatchd.hosts.codex.translate import CodexHook, HookTranslator
from agentwatchd.hosts.codex.wire import Notification, RateLimits, Turn
from agentwatchd.hosts.codex.work import FREE_SCRIPT_CALLS, MAX_OPEN_CALLS, Calls
from agentwatchd.sessions.errors import ProviderError, classify
from agentwatchd.sessions.view import SessionView
from tests.support.tracking import events_of


def capture(name):
    lines = (Path(__file__).parent / "captures" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def translator():
    return Translator(resets_at=lambda: 5000.0)


def notified(messages):
    thread = translator()
    for message in messages:
        if "id" not in message:
            thread.feed(Notification.model_validate(message))
    return events_of(thread.take())


def hooked(payloads, supervised=False):
    thread = HookTranslator()
    found = [seen for each in payloads for seen in thread.translate(CodexHook(**each))]
    return events_of(found, headless=True, run="r" if supervised else None)


def kinds(events):
    return " ".join(event.type for event in events)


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
    assert settled.retry_at == (5000 if name == "usage" else None)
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
    assert events[-1].asked is asked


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
    assert events_of(calls.finish("1", "timed out"))[0].digest is None
