"""Captured hooks, with no connection: the daemon knows only what the payloads say."""

import time
import uuid

import pytest

from tests.claude.stand_in import STALLED, capture, play, post_hook


class Run:
    """One capture under a session id of its own."""

    def __init__(self, daemon, name):
        self.daemon, self.id = daemon, str(uuid.uuid4())
        self.payloads = [payload | {"session_id": self.id} for payload in capture(name)]

    def play(self, payloads=None, **headers):
        return play(self.daemon, self.payloads if payloads is None else payloads, **headers)

    def hook(self, event, **fields):
        return {"session_id": self.id, "hook_event_name": event, **fields}

    @property
    def seat(self):
        [started] = self.daemon.records("session_started", session=self.id)
        return started["team"], started["member"]

    def values(self, kind, field):
        return [record.get(field) for record in self.daemon.records(kind, team=self.seat[0])]

    def agenda(self):
        return [(item["subject"], item["reason"]) for item in self.daemon.member(*self.seat)["agenda"]]


@pytest.fixture
def run(unconnected):
    return lambda name: Run(unconnected, name)


def test_provider_errors(run):
    (errors := run("api-errors")).play()
    assert errors.values("turn_settled", "outcome") == ["rate_limited", "failed", "failed", "failed", "fatal"]


def test_background_work_and_the_turn_that_it_starts(run):
    (shell := run("background-shell")).play()
    assert shell.values("turn_settled", "background") == [1, 0]
    assert shell.values("turn_started", "origin") == ["person", "host"]


def test_a_subagent_is_a_child_session(run):
    (parent := run("subagent")).play()
    assert parent.values("session_started", "parent") == [None, parent.id]
    assert parent.values("session_ended", "session") == ["a271e1331d93ac613"]


def test_compaction_is_no_agent(run):
    (compact := run("compact")).play()
    assert compact.values("session_started", "session") == [compact.id]


def test_a_question_is_open_until_its_answer(run):
    question = run("question")
    question.play(question.payloads[:4])
    assert question.daemon.member(*question.seat)["hold"] == "waiting_on_human"
    question.play(question.payloads[4:5])
    assert question.daemon.member(*question.seat)["hold"] == "busy"
    assert question.values("input_requested", "kind") == ["question"]


def test_parallel_calls_are_one_step(run):
    parallel = run("parallel-40")
    assert not any(parallel.play())
    assert (len(parallel.values("step", "seq")), len(parallel.values("tool_finished", "seq"))) == (1, 40)


def test_refused_and_unknown_tools_finish_with_their_step(run):
    (tools := run("tools")).play()
    calls = [call["tool_use_id"] for payload in tools.payloads for call in payload.get("tool_calls", ())]
    assert sorted(tools.values("tool_finished", "call")) == sorted(calls)


def test_a_storm_halts_one_agent_and_stays_latched(run):
    storm = run("storm-halted")
    steps = [payload | {"tool_calls": []} for payload in storm.payloads if "tool_calls" in payload]
    replies = storm.play(steps)
    assert [reply.get("continue") for reply in replies] == [None] * 30 + [False]
    child = {"agent_id": "a0123", "agent_type": "Explore"}
    prompt, tool, childs = storm.play(
        [
            storm.hook("UserPromptSubmit", prompt="<task-notification>"),
            storm.hook("PreToolUse", tool_name="Bash"),
            storm.hook("PreToolUse", tool_name="Bash", **child),
        ]
    )
    assert prompt["decision"] == "block"
    assert "agentwatchd reset" in prompt["reason"]
    assert (tool["continue"], tool["hookSpecificOutput"]["permissionDecision"]) == (False, "deny")
    assert childs == {}


def test_a_backlog_is_no_storm(run):
    backlog, uptime = run("storm-halted"), time.clock_gettime(time.CLOCK_BOOTTIME)
    for age in range(40, 0, -1):
        assert backlog.play([backlog.hook("PostToolBatch")], Uptime=f"{uptime - age:.2f}") == [{}]
    assert len(backlog.values("step", "seq")) == 40


def test_the_agenda_comes_from_task_calls(run):
    tasks = run("tasks-solo")
    first_stop = [payload["hook_event_name"] for payload in tasks.payloads].index("Stop")
    tasks.play(tasks.payloads[:first_stop])
    assert sorted(tasks.agenda()) == [
        ("Test parser", "owned_pending_task"),
        ("Write parser", "owned_in_progress_task"),
    ]
    tasks.play(tasks.payloads[first_stop:])
    assert tasks.agenda() == []


@pytest.mark.parametrize(
    ("headers", "nudged"), [({}, False), ({"Run": "r1"}, True), ({"Run": "r2", "Uptime": "1.00"}, False)]
)
def test_only_a_waiting_run_is_nudged_at_its_stop_hook(run, headers, nudged):
    todos = run("todowrite")
    *work, stop, _end = todos.payloads
    reply = todos.play([*work, stop | {"last_assistant_message": STALLED}], **headers)[-1]
    assert todos.agenda() == [("Write parser", "owned_in_progress_task")]
    assert ("Write parser" in reply.get("hookSpecificOutput", {}).get("additionalContext", "")) == nudged


def test_an_mcp_caller_is_known_by_its_call(run):
    todos = run("todowrite")
    call = todos.hook(
        "PreToolUse", tool_name="mcp__agentwatchd__member_work_sync_status", tool_use_id="toolu_9"
    )
    todos.play([*todos.payloads[:-2], call])
    meta = {"claudecode/toolUseId": "toolu_9"}
    status = todos.daemon.call_tool("member_work_sync_status", meta=meta)
    report = {key: status[key] for key in ("agendaFingerprint", "reportToken")} | {"state": "still_working"}
    as_another = todos.daemon.call_tool("member_work_sync_report", report | {"memberName": "bob"}, meta)
    assert as_another["code"] == "identity_mismatch"
    assert todos.daemon.call_tool("member_work_sync_report", report, meta)["accepted"]


def test_unknown_events_and_other_programs_are_counted_and_ignored(run):
    other = run("tools")
    other.play([other.hook("TaskCompleted")])
    before = other.daemon.get("/v1/hosts")["hosts"]["claude"]["skipped"]
    replies = other.play(
        [
            other.hook("SomethingNew"),
            other.hook("Stop", cursor_version="2.0", conversation_id="c"),
            other.hook("Stop", timestamp="2027-01-01T00:00:00Z", transcript_path="/x/events.jsonl"),
            other.hook("TeammateIdle"),
        ]
    )
    assert replies == [{}] * 4
    assert other.daemon.get("/v1/hosts")["hosts"]["claude"]["skipped"] == before + 3
    assert not other.daemon.records(session=other.id)


def test_malformed_payloads_are_refused_or_taken(session):
    claude = session()
    claude.lead("alice")
    payloads = {
        payload["hook_event_name"]: payload for payload in capture("team-in-process") + capture("tools")
    }
    odd_values = (None, -1, "", "../../x", "a\0b", "x" * 300, [None], {"task": [], "success": 1, "todos": 3})
    for payload in payloads.values():
        for key in payload.keys() - {"model", "effort", "context_window", "duration_ms"}:
            for value in odd_values:
                reply = post_hook(claude.daemon, payload | {"session_id": claude.id, key: value})
                assert reply.status_code in (200, 422), (key, value, reply.text)
    too_long = post_hook(claude.daemon, {"hook_event_name": "Stop", "session_id": "new"}, Run="r" * 300)
    assert too_long.is_success and "run" not in claude.daemon.wait_for_record(
        "session_started", session="new"
    )
    assert "journal_failed" not in claude.daemon.log()
