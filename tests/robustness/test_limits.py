"""What is too large is refused, by a daemon that may have no more than 768 MiB of data."""

import json
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentwatchd.web.http import MAX_VALUES, MIB
from agentwatchd.web.protocol import MAX_HEAD
from tests.robustness.watched import JSON, Watched
from tests.support.daemon import QUICK
from tests.support.events import event, stalled, task
from tests.support.waiting import wait_for

HOOK = "/v1/hooks/claude"
BODIES = {"/v1/events": 4, "/v1/bindings": 4, "/mcp": 4, HOOK: 32, "/v1/deliveries/1/ack": 32}
YEAR_1, YEAR_9999 = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"


@pytest.fixture
def daemon(tmp_path):
    policy = QUICK | {"rate_limited_after": "300ms"}
    with Watched(tmp_path, policy=policy) as daemon:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (768 * MIB, 768 * MIB))
        daemon.http.timeout = 120
        yield daemon
        daemon.assert_unharmed()


def post(daemon, path, body):
    return daemon.http.post(path, content=body, headers=JSON)


def tool_hook(response, session="s"):
    head = {"hook_event_name": "PostToolUse", "session_id": session, "tool_response": "HERE"}
    return json.dumps(head).encode().replace(b'"HERE"', response)


def begin_request(daemon, path, length):
    head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {daemon.token}\r\nContent-Length: {length}\r\n"
    head += "".join(f"{name}: {value}\r\n" for name, value in JSON.items())
    connection = socket.create_connection(("127.0.0.1", daemon.port), timeout=60)
    connection.sendall(f"{head}\r\n".encode())
    return connection


@pytest.mark.parametrize("path", BODIES)
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(daemon, path):
    with begin_request(daemon, path, BODIES[path] * MIB + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("path", BODIES)
def test_so_is_one_of_undeclared_length_and_one_that_is_deeply_nested(daemon, path):
    assert post(daemon, path, (b" " * MIB for _ in range(BODIES[path] + 1))).status_code == 413
    assert post(daemon, path, b'{"result":' + b"[" * 100_000 + b"]" * 100_000 + b"}").status_code in (
        400,
        422,
    )


def test_endless_headers_are_refused(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=20) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nA: " + b"x" * MAX_HEAD)
        assert connection.recv(12) == b"HTTP/1.1 400"
    assert all(daemon.http.get("/healthz", headers={"A": "x" * 60_000}).is_success for _ in range(3))


def test_a_hook_may_be_nested_200_deep(daemon):
    assert post(daemon, HOOK, tool_hook(b"[" * 199 + b"]" * 199)).is_success
    assert "recursion limit" in post(daemon, HOOK, tool_hook(b"[" * 202 + b"]" * 202)).text


def test_many_hooks_of_32_mib_at_once_are_all_taken(daemon):
    body = tool_hook(b'"' + b"x" * (32 * MIB - 200) + b'"', "large")
    with ThreadPoolExecutor(24) as senders:
        replies = list(senders.map(lambda _: post(daemon, HOOK, body).status_code, range(24)))
    assert replies == [200] * 24
    assert len(daemon.records("tool_finished", session="large")) == 24


@pytest.mark.parametrize("text", ['{"a": [1, 2], "b": "C:\\dir\\"},\n', "\\", "cut \ud83d"], ids=ascii)
def test_any_text_counts_as_one_value(daemon, text):
    repeats = 31 * MIB // (len(json.dumps(text)) - 2)
    assert post(daemon, HOOK, tool_hook(json.dumps("😀" + text * repeats).encode())).is_success


@pytest.mark.parametrize("path", [HOOK, "/v1/deliveries/1/ack", "/mcp"])
@pytest.mark.parametrize("item", [b"{},", b'"a",', b'["\\\\"],'])
def test_a_body_of_countless_small_values_is_refused(daemon, path, item):
    reply = post(daemon, path, tool_hook(b"[" + item * ((BODIES[path] - 1) * MIB // len(item)) + b"0]"))
    assert (reply.status_code, reply.json()["error"]) == (413, "the body holds over 250,000 JSON values")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (HOOK, {"hook_event_name": "Stop", "session_id": "s", "tool_calls": [0] * (MAX_VALUES - 10)}),
        ("/v1/events", [0] * MIB),
        ("/v1/events", task(blocked_by=[""] * 1_000_000)),
        ("/v1/teams/t/tasks", {"action": "create", "blocked_by": [""] * 1_000_000}),
    ],
    ids=["hook", "events", "event", "task"],
)
def test_countless_mistakes_get_one_refusal(daemon, path, body):
    reply = daemon.send(path, body)
    assert reply.status_code == 422 and len(reply.text) < 1000


def test_senders_that_stall_hold_up_no_small_request_and_lose_their_turn(daemon):
    with begin_request(daemon, HOOK, 9 * MIB) as one, begin_request(daemon, HOOK, 9 * MIB) as other:
        for connection in (one, other):
            connection.sendall(b" " * 2 * MIB)
        daemon.post(event("turn_started", team="small"))
        assert one.recv(12) == other.recv(12) == b"HTTP/1.1 400"
        assert post(daemon, HOOK, tool_hook(b'"' + b"x" * 2 * MIB + b'"')).is_success


@pytest.mark.parametrize(
    ("make", "field", "most"),
    [
        (lambda text: event("step", team=text), "team", 200),
        (lambda text: event("step", text), "member", 200),
        (lambda text: event("step", session=text), "session", 200),
        (lambda text: event("step", id=text), "id", 500),
        (lambda text: task(text), "task.id", 200),
        (lambda text: task(subject=text), "task.subject", 4000),
        (lambda text: task(blocked_by=list(text)), "task.blocked_by", 1000),
    ],
)
def test_lengths(daemon, make, field, most):
    daemon.post(make("李" * most))
    refusal = daemon.send("/v1/events", make("李" * (most + 1))).json()
    assert refusal["field"] == field and str(most) in refusal["error"]


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("teams", lambda name: event("turn_started", team=name)),
        ("members", lambda name: event("turn_started", name)),
        ("sessions", lambda name: event("turn_started", session=name)),
        ("tasks", lambda name: task(name)),
    ],
)
def test_counts(tmp_path, kind, make):
    with Watched(tmp_path, limits={kind: 3}) as daemon:
        daemon.post(*map(make, "abc"))
        refusals = [daemon.send("/v1/events", make("d"))]
        if kind == "tasks":
            refusals.append(daemon.send("/v1/teams/t/tasks", {"action": "create", "subject": "One more"}))
        for host in ("claude", "codex", "gemini", "copilot") if kind != "tasks" else ():
            start = {
                "hook_event_name": "SessionStart",
                "session_id": host,
                "transcript_path": f"/{host}.jsonl",
            }
            run = {"X-Agentwatchd-Run": "r"}
            refusals.append(daemon.send(f"/v1/hooks/{host}", start | {"timestamp": time.time()}, run))
        assert {(each.status_code, f"limits.{kind}" in each.text) for each in refusals} == {(422, True)}
        daemon.post(make("a"))  # What it has goes on working.
        daemon.assert_unharmed()


@pytest.mark.parametrize("moment", [YEAR_1, YEAR_9999, 0])
def test_a_time_far_off_wedges_no_timer(daemon, moment):
    team, times = f"at {moment}", {"at": moment, "received": moment, "retry_at": moment}
    for kind in ("turn_started", "step", "tool_started", "provider_waiting", "tool_finished"):
        daemon.post(event(kind, team=team, **times))
    daemon.post(*(each | times for each in stalled(team=team)))
    daemon.wait_for_record("nudge", team=team)


@pytest.mark.parametrize("moment", [1e300, -1e300, float("nan"), "10000-01-01T00:00:00Z"])
def test_a_time_outside_the_calendar_is_refused(daemon, moment):
    assert daemon.send("/v1/events", event("turn_settled", retry_at=moment)).json()["field"] == "retry_at"


@pytest.mark.parametrize(
    "moment", [time.time() + 25 * 3600, YEAR_9999], ids=["in 25 hours", "at the end of time"]
)
def test_a_retry_more_than_a_day_away_is_escalated(daemon, moment):
    *working, settled = stalled(team=(team := f"retry {moment}"))
    daemon.post(*working, settled | {"outcome": "rate_limited", "retry_at": moment})
    wait_for(lambda: daemon.records("escalate", team=team, reason="rate_limited"))
    assert not daemon.records("nudge", team=team)
