"""The daemon against a stand-in app-server, for what the real one cannot be made to do."""

import json
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import unix_serve

from tests.support.daemon import QUICK, DaemonProcess
from tests.support.waiting import wait_for


class AppServer:
    """Has one idle thread, `T`, that a terminal shows."""

    def __init__(self, path):
        self.received, self.turns, self.clients = [], [], []
        self.drop_at_turn_start = False
        self.unload_delay = 0
        self.server = unix_serve(self._serve, str(path))
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.terminal = socket.socket(socket.AF_UNIX)
        self.terminal.connect(str(path))

    def _serve(self, client):
        self.clients.append(client)
        with suppress(ConnectionClosed):
            for request in map(json.loads, client):
                self.received.append(request)
                if request.get("method") == "turn/start" and self.drop_at_turn_start:
                    prompt = {
                        "type": "userMessage",
                        "id": "u",
                        "clientId": request["params"]["clientUserMessageId"],
                    }
                    self.turns = [
                        {"id": "n", "status": "completed", "startedAt": time.time(), "items": [prompt]}
                    ]
                    return
                if "id" in request:
                    result = self._answer(request.get("method"), request.get("params", {}).get("threadId"))
                    client.send(json.dumps({"id": request["id"], "result": result}))

    def _answer(self, method, thread_id):
        thread = {"id": thread_id, "cwd": "/p", "status": {"type": "idle"}, "ephemeral": thread_id == "title"}
        return {
            "config/read": {"config": {"thread_unload_delay_secs": self.unload_delay}},
            "thread/loaded/list": {"data": ["T"]},
            "thread/read": {"thread": thread, "readState": {}},
            "thread/turns/list": {"data": self.turns},
        }.get(method, {})

    def notify(self, method, **params):
        self.clients[-1].send(json.dumps({"method": method, "params": {"threadId": "T", **params}}))

    def run_turn(self, plan=()):
        self.notify("turn/started", turn={"id": "1", "status": "inProgress"})
        self.notify(
            "turn/plan/updated", turnId="1", plan=[{"step": step, "status": "pending"} for step in plan]
        )
        words = {"type": "agentMessage", "id": "m", "text": "Now I will write it." if plan else "Done."}
        self.notify("turn/completed", turn={"id": "1", "status": "completed", "items": [words]})

    def load(self, thread_id):
        """As when a terminal resumes it: no `thread/started` is sent."""
        self.notify("thread/status/changed", threadId=thread_id, status={"type": "idle"})

    def calls(self, method):
        return [request for request in self.received if request.get("method") == method]


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = AppServer(path := Path(folder, "s"))
        server.path = path
        with server.server, server.terminal:
            yield server


@pytest.fixture
def daemon(tmp_path, server):
    daemon = DaemonProcess(tmp_path, {"policy": QUICK})
    (daemon.state_dir / "connected").mkdir(parents=True)
    (daemon.state_dir / "connected/codex.json").write_text(json.dumps({"socket": str(server.path)}))
    with daemon:
        daemon.wait_for_record("session_started", session="T")
        yield daemon


def host(daemon):
    return daemon.get("/v1/hosts")["hosts"]["codex"]


def hook(daemon, name, session="H", run="", pid="", **fields):
    payload = {"hook_event_name": name, "session_id": session, "cwd": "/p", **fields}
    headers = {"X-Agentwatchd-Run": run, "X-Agentwatchd-Pid": str(pid)}
    return daemon.http.post("/v1/hooks/codex", json=payload, headers=headers)


def test_nonsense_is_counted_and_requests_are_never_answered(daemon, server):
    for frame in ("{", "[]", '{"method": 7}', '{"method": "new/thing"}', '{"id": [], "result": 1}'):
        server.clients[-1].send(frame)
    server.notify("turn/unheard-of", newField=1)
    server.notify("turn/completed", turn=None)
    server.notify("item/started", item={"type": "userMessage", "id": "u", "content": 3})
    for request_id in range(8):
        server.clients[-1].send(json.dumps({"id": request_id, "method": "item/fileChange/requestApproval"}))
    server.run_turn()
    daemon.wait_for_record("turn_settled")
    assert (host(daemon)["skipped"], host(daemon)["crashes"], len(server.clients)) == (8, 0, 1)
    assert host(daemon)["unknown_fields"] == 1
    assert all("method" in request for request in server.received)
    assert not server.calls("thread/resume"), "a thread at rest is not subscribed to"


def test_a_nudge_whose_answer_is_lost_is_looked_up_and_not_sent_again(daemon, server):
    server.drop_at_turn_start = True
    server.run_turn(plan=["Write it"])
    daemon.wait_for_record("delivery", outcome="delivered")
    assert len(server.calls("turn/start")) == 1
    assert daemon.wait_for_record("feed_lost")["seq"] < daemon.wait_for_record("feed_restored")["seq"]


def work(server):
    """A turn that begins as we watch, and leaves nothing to do."""
    server.notify("thread/status/changed", status={"type": "active"})
    wait_for(lambda: server.calls("thread/resume"))
    server.run_turn()
    server.notify("thread/status/changed", status={"type": "idle"})
    wait_for(lambda: server.calls("thread/unsubscribe"))


def fall_due(daemon):
    team = daemon.wait_for_record("session_started", session="T")["team"]
    todos = [{"text": "Write it", "status": "pending"}]
    seat = {"team": team, "member": "codex"}
    daemon.post({"type": "todos_replaced", "todos": todos, **seat}, {"type": "nudge_requested", **seat})


@pytest.mark.parametrize("sign", ["another thread", "a gap in the feed"])
def test_a_nudge_waits_for_a_thread_that_may_have_been_left(daemon, server, sign):
    server.unload_delay = 60
    work(server)
    if sign == "another thread":
        server.load("other")
        daemon.wait_for_record("session_started", session="other")
    else:
        server.clients[-1].close()
        daemon.wait_for_record("feed_restored")
    fall_due(daemon)
    wait_for(lambda: server.calls("config/read") or server.calls("turn/start"))
    server.notify("thread/closed")
    assert daemon.wait_for_record("delivery")["outcome"] == "superseded"
    assert not server.calls("turn/start")


def test_a_thread_that_is_left_while_its_nudge_waits_is_not_woken(daemon, server):
    server.unload_delay = 5
    work(server)
    server.load("other")
    daemon.wait_for_record("session_started", session="other")
    fall_due(daemon)
    wait_for(lambda: server.calls("config/read") or server.calls("turn/start"))
    server.load("third")
    assert daemon.wait_for_record("delivery")["reason"] == "host_busy"
    assert not server.calls("turn/start")


def test_a_helper_thread_does_not_put_a_nudge_off(daemon, server):
    server.unload_delay = 60
    work(server)
    server.load("title")
    wait_for(lambda: any(call["params"]["threadId"] == "title" for call in server.calls("thread/read")))
    fall_due(daemon)
    daemon.wait_for_record("delivery", outcome="delivered")


def test_a_turn_interrupted_while_the_feed_was_down_holds(daemon, server):
    server.turns = [{"id": "2", "status": "interrupted", "startedAt": time.time() + 1}]
    server.clients[-1].close()
    restored = daemon.wait_for_record("feed_restored")
    assert daemon.member(restored["team"], "codex")["hold"] == "interrupted"


def test_a_thread_that_was_reopened_while_the_feed_was_down_is_left_alone(daemon, server):
    words = {"type": "agentMessage", "id": "m", "text": "Now I will write it."}
    prompt = {"type": "userMessage", "id": "u", "content": [{"text": "Write it"}]}
    server.turns = [{"id": "1", "status": "completed", "startedAt": time.time(), "items": [prompt, words]}]
    server.notify("thread/closed")
    team = daemon.wait_for_record("session_ended")["team"]
    server.clients[-1].close()
    daemon.wait_for_record("session_started", resumed=True)
    assert not daemon.records("turn_started")
    assert daemon.member(team, "codex")["hold"] == "reopened"


def test_hooks_of_a_thread_on_the_server_add_nothing(daemon):
    for name in ("PostModelRequest", "Stop", "SessionEnd"):
        assert hook(daemon, name, "T", run="r").json() == {}
    assert [record["type"] for record in daemon.records()] == ["session_started"]


@pytest.fixture
def start_process(tmp_path):
    with ExitStack() as stack:

        def start(name):
            (program := tmp_path / name).symlink_to("/bin/sh")
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen([program, "-c", "echo; read _"], **pipes))
            process.stdout.readline()
            return process

        yield start


@pytest.mark.parametrize("last_hook", ["PostModelRequest", "Stop"])
def test_a_killed_process_ends_its_threads_and_no_others(daemon, start_process, last_hook):
    codex, stranger = start_process("codex"), start_process("other")
    hook(daemon, "UserPromptSubmit", "in-a-container", pid=stranger.pid)
    hook(daemon, "UserPromptSubmit", "under-run", run="r", pid=codex.pid)
    hook(daemon, "UserPromptSubmit", pid=codex.pid)
    hook(daemon, "UserPromptSubmit", pid=codex.pid, agent_id="child")
    hook(daemon, last_hook, pid=codex.pid)
    for process in (stranger, codex):
        process.kill()
        process.wait()
    assert daemon.wait_for_record("session_ended", session="H")["outcome"] == "lost"
    assert [record["session"] for record in daemon.records("session_ended")] == ["child", "H"]


def test_malformed_hooks_are_refused_or_ignored(daemon):
    names = [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PostModelRequest",
        "SessionEnd",
    ]
    fields = ["session_id", "agent_id", "thread_id", "cwd", "prompt", "tool_use_id", "tool_input", "error"]
    values = [None, 7, "", "H", "\0", "x" * 5000, [], {"plan": [{"step": 1}]}]
    replies = {
        hook(daemon, name, **{"tool_name": "update_plan", field: value}).status_code
        for name in names
        for field in fields
        for value in values
    }
    assert replies == {200, 422}
    assert hook(daemon, "Unheard").json() == {}
    assert host(daemon)["skipped"] == 1


def test_an_mcp_caller_is_its_thread(daemon):
    hook(daemon, "SessionStart")
    [own, other] = [daemon.wait_for_record("session_started", session=name)["team"] for name in "TH"]
    status = daemon.call_tool("member_work_sync_status", meta={"threadId": "new-child", "sessionId": "T"})
    assert status["teamName"] == own
    report = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
    report |= {"state": "caught_up", "teamName": other, "memberName": "codex"}
    assert (
        daemon.call_tool("member_work_sync_report", report, {"threadId": "T"})["code"] == "identity_mismatch"
    )


def test_a_tripped_run_gets_no_more_tools_or_prompts(daemon):
    for _ in range(31):
        hook(daemon, "PostModelRequest", run="r")
    denial = hook(daemon, "PreToolUse", run="r").json()["hookSpecificOutput"]
    assert denial["permissionDecision"] == "deny"
    assert "agentwatchd reset" in hook(daemon, "UserPromptSubmit", run="r").json()["stopReason"]


def test_hooks_that_piled_up_at_a_frozen_daemon_are_no_storm(daemon):
    hook(daemon, "UserPromptSubmit")
    body = json.dumps({"hook_event_name": "PostModelRequest", "session_id": "H"})
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {daemon.host_token}\r\nContent-Length: {len(body)}"
    daemon.process.send_signal(signal.SIGSTOP)
    for waited in range(40, 0, -1):  # Each forwarder has given up and gone.
        called = f"X-Agentwatchd-Uptime: {time.clock_gettime(time.CLOCK_BOOTTIME) - waited:.2f}"
        with socket.create_connection(("127.0.0.1", daemon.port)) as forwarder:
            forwarder.sendall(f"POST /v1/hooks/codex HTTP/1.1\r\n{head}\r\n{called}\r\n\r\n{body}".encode())
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(daemon.records("step")) == 40)
    assert not daemon.records("trip")
