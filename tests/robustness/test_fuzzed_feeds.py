"""The same for what comes from OpenCode's plugin and Codex's app-server, asked for or not."""

import json
import tempfile
import threading
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import unix_serve

from tests.robustness.mutating import anything, captures, damaged, fuzzing
from tests.robustness.watched import surviving
from tests.support.waiting import wait_for

_serial = count()

OPENCODE = captures("opencode")
GREETING = {"directory": "/project", "argv": ["bun", "tui/worker"], "member": "t/a", "idle_for": {"ses_1": 0}}
PART = {"type": "tool", "messageID": "m2", "callID": "c", "tool": "bash", "state": {"status": "running"}}
OPENCODE_ANSWERS = {
    "hello": GREETING,
    "ses_1": {"id": "ses_1", "directory": "/project", "time": {"archived": 0}, "parentID": None},
    "status": {"ses_1": {"type": "retry", "next": 1}},
    "message": [{"info": {"id": "m2", "role": "assistant", "parentID": "m1"}, "parts": [PART]}],
    "m1": {"info": {"id": "m1", "role": "user", "time": {"created": 1}}, "parts": []},
    "permission": [{"sessionID": "ses_1", "id": "p", "permission": "bash", "tool": {"callID": "c"}}],
    "question": [],
    "todo": [{"content": "Write", "status": "pending"}],
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with surviving(tmp_path_factory.mktemp("opencode"), {"opencode": {}}) as daemon:
        yield daemon


@contextmanager
def plugin(daemon, answers):
    """Gives its name once the daemon has welcomed it, or has hung up."""
    query, welcomed = {"host": "opencode", "client": f"c{next(_serial)}"}, threading.Event()

    def obey(lines):
        with suppress(httpx2.HTTPError, RuntimeError, OSError):
            for order in (json.loads(line[5:]) for line in lines if line.startswith("data:")):
                if order.get("id") and order["type"] != "nudge":
                    body = answers.get(order.get("url", "").rpartition("/")[2], {})
                    result = answers.get(order["type"], {"status": 200, "body": body})
                    daemon.send(f"/v1/deliveries/{order['id']}/ack", {"result": result})
                if order["type"] == "start":
                    welcomed.set()
        welcomed.set()

    with daemon.http.stream("GET", "/v1/deliveries", params=query, timeout=None) as reply:
        threading.Thread(target=obey, args=[reply.iter_lines()], daemon=True).start()
        assert welcomed.wait(30)
        yield query["client"]
        reply.extensions["network_stream"].get_extra_info("socket").shutdown(2)


def renumbered(messages, *prefixes):
    text, serial = json.dumps(messages), next(_serial)
    for prefix in prefixes:
        text = text.replace(prefix, f"{prefix}{serial}")
    return json.loads(text)


@fuzzing(60)
@given(damaged(OPENCODE), st.lists(anything(OPENCODE), max_size=2), st.integers(1, 40), st.booleans())
def test_damaged_opencode_events(daemon, events, rubbish, size, in_a_run):
    greeting = GREETING | {"idle_for": {}} | ({"argv": [], "run": "r"} if in_a_run else {})
    events = renumbered(events, "ses_") + rubbish
    for frame in events:  # The time is at the front of an id.
        if isinstance(frame, dict) and isinstance(frame.get("id"), str):
            frame["id"] += str(next(_serial))
    with plugin(daemon, OPENCODE_ANSWERS | {"hello": greeting, "status": {}}) as client:
        for start in range(0, len(events), size):
            daemon.send("/v1/hooks/opencode", {"client": client, "events": events[start : start + size]})
    daemon.assert_unharmed()


@fuzzing(40)
@given(damaged([[OPENCODE_ANSWERS]]))
def test_damaged_opencode_answers(daemon, answers):
    with plugin(daemon, renumbered(answers[0], "ses_")) as client:
        daemon.send("/v1/hooks/opencode", {"client": client, "leaving": True})
    daemon.assert_unharmed()


CODEX = [each for each in captures("codex") if "method" in each[0]]
PROMPT = {"type": "userMessage", "id": "u", "content": [{"text": "Begin"}]}
THREAD = {"id": "T", "cwd": "/p", "path": "/t", "parentThreadId": None, "status": {"type": "active"}}
CODEX_ANSWERS = {
    "thread/read": {"thread": THREAD, "readState": {}},
    "thread/turns/list": {"data": [{"id": "1", "status": "failed", "startedAt": 1, "items": [PROMPT]}]},
}


class AppServer:
    def __init__(self):
        self.client, self.answers = None, CODEX_ANSWERS

    def serve(self, client):
        self.client = client
        with suppress(ConnectionClosed):
            for request in map(json.loads, client):
                intact = request.get("params", {}).get("threadId", "").startswith("marker")
                result = (CODEX_ANSWERS if intact else self.answers).get(request["method"], {"data": []})
                if "id" in request:
                    client.send(
                        json.dumps({"id": request["id"], "result": result}, ensure_ascii=True).replace(
                            "\\ud83d", "?"
                        )
                    )


@pytest.fixture(scope="module")
def codex(tmp_path_factory):
    server = AppServer()
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,  # A socket's path has to be short.
        unix_serve(server.serve, path := str(Path(folder, "s"))) as listener,
    ):
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        with surviving(tmp_path_factory.mktemp("codex"), {"codex": {"socket": path}}) as daemon:
            wait_for(lambda: daemon.get("/v1/hosts")["hosts"]["codex"]["feed_up"])
            yield daemon, server


@fuzzing(60)
@given(
    damaged(CODEX),
    st.lists(anything(CODEX), max_size=2),
    st.just([CODEX_ANSWERS]) | damaged([[CODEX_ANSWERS]]),
)
def test_damaged_codex_messages(codex, messages, rubbish, answers):
    daemon, server = codex
    server.answers, marker = answers[0], f"marker{next(_serial)}"
    after = daemon.get("/v1/journal", limit=1)["last_seq"]
    last = {"method": "thread/started", "params": {"thread": {"id": marker}}}
    for message in (*renumbered(messages, "01a2"), *rubbish, last):
        server.client.send(json.dumps(message))

    def has_read_it_all():
        daemon.assert_unharmed()
        return marker in daemon.http.get("/v1/journal", params={"after": after}).text

    wait_for(has_read_it_all)
