"""Errors, loops, spend and a late start on the real OpenCode. Each test's sessions share one server."""

import itertools
import json
import time
from email.utils import formatdate

from tests.hosts.harness.dialects import ChatCompletions
from tests.hosts.harness.script import Call, Hang, HttpError, Shell, Todos, by_prompt, steps
from tests.hosts.harness.waiting import wait_for
from tests.hosts.test_opencode import (
    GOING_ON,
    NUDGE,
    OPEN,
    SPINNER,
    adapter,
    connect,
    daemon,
    member_of,
    nudged,
    record,
    start,
    wait_for_hold,
)
from tests.support.daemon import QUICK

__all__ = ["daemon"]

WARNING = f"{NUDGE}warning"


def serve(opencode, daemon):
    opencode.configure(snapshot=False)
    server = opencode.serve()
    server.get("/session/status")
    wait_for(lambda: server.get("/mcp")["agentwatchd"]["status"] == "connected", "the plugin")
    return server


def alter_endings(monkeypatch, alter):
    """`alter` is given each request, and the last frame of its reply."""
    plain = ChatCompletions.stream

    def stream(dialect, request, text, uses):
        *frames, ending, done = plain(dialect, request, text, uses)
        alter(request, ending)
        return [*frames, ending, done]

    monkeypatch.setattr(ChatCompletions, "stream", stream)


def test_errors_are_resumed_waited_out_or_left_to_a_person(sandbox, model, opencode, daemon, monkeypatch):
    def filtered(request, ending):
        if request.prompt == "filter":
            ending["choices"][0]["finish_reason"] = "content_filter"

    alter_endings(monkeypatch, filtered)
    at_once, reset = {"retry-after-ms": "1"}, int(time.time()) + 5 * 3600
    dated = iter([HttpError(429, headers=at_once)] * 5)
    model.script = by_prompt(
        {
            NUDGE: "All done.",
            "overload": HttpError(529, "Overloaded", at_once),
            "credit": HttpError(429, "No", at_once, code="insufficient_quota"),
            "five hours": HttpError(429, "No", {"retry-after": 5 * 3600}),
            "dated": lambda _: next(
                dated, HttpError(429, "No", {"retry-after": formatdate(reset, usegmt=True)})
            ),
            "hang": Hang(),
        }
    )
    connect(sandbox, daemon)
    server = serve(opencode, daemon)
    server.post("/mcp/agentwatchd/disconnect")
    sessions = {name: start(server, name) for name in ("overload", "credit", "filter", "five hours", "dated")}

    record(daemon, "turn_settled", session=sessions["overload"], ending="done")
    for name, cause in (("credit", "billing"), ("filter", "refusal")):
        record(daemon, "turn_settled", session=sessions[name], cause=cause)
        wait_for_hold(daemon, sessions[name], "host_error")
    assert record(daemon, "turn_settled", session=sessions["dated"])["retry_at"] == reset
    wait_for_hold(daemon, sessions["five hours"], "rate_limited")
    assert (
        reset <= record(daemon, "provider_waiting", session=sessions["five hours"])["retry_at"] < reset + 300
    )
    assert nudged(daemon) == [sessions["overload"]]

    daemon.stop()
    daemon.start()
    killed = start(server, "hang")
    record(daemon, "turn_started", session=killed)
    assert server.get("/mcp")["agentwatchd"]["status"] == "disabled", "as its user left it"
    server.process.stop()
    record(daemon, "escalate", reason="session_lost", team=member_of(daemon, killed)["team"])


def test_loops_are_halted_and_honest_work_is_not(sandbox, model, opencode, daemon, monkeypatch):
    def full(request, ending):
        if request.session == sessions.get("compact") and request.tools:
            ending["usage"] |= {"prompt_tokens": 99_000, "total_tokens": 99_010}

    def timed(request):
        command = f"echo 1 failed in 0.{len(model.requests)}s; false"
        return Call("bash", command=command, description=f"Try {len(model.requests)}")

    def flip(results):
        return Call("write", filePath=str(sandbox.project / "flag"), content=str(results % 4))

    def delegate(job):
        return Call("task", description=job, prompt=job, subagent_type="general")

    def script(request):
        own = (scripts[name] for name, session in sessions.items() if session == request.session)
        return next(own, by_prompt({"stuck": Hang()}))

    wait = Shell("true || sleep 10; echo pending")
    scripts = {
        "poll": steps(*[wait] * 8, "It is green."),
        "heed": lambda request: "Heeded." if request.mentions(WARNING) else steps(*[Shell("true")] * 5, wait),
        "noise": timed,
        "flip": lambda request: [flip(len(request.results)), timed(request)][len(request.results) % 2],
        "churn": lambda request: Todos({"Think": "pending"} if request.step % 2 else {}),
        "spin model": "Nothing to do.",
        "delegate": steps(list(map(delegate, ("one", "two", "three", "stuck"))), "Delegated."),
        "fail": lambda request: Shell(f"false {request.step}") if request.step < 4 else Hang(),
        "compact": "Going on.",
        "spend": steps(Shell("echo 1"), Shell("echo 2"), Shell("echo 3"), Hang()),
    }
    sessions = {}
    alter_endings(monkeypatch, full)
    model.script = script
    limits = {"repeats": 6, "same_failures": 4, "toolless_steps": 10, "idle_turns": 4, "subagents": 4}
    daemon.configure({"policy": QUICK | limits | {"turn_hung_after": "8s"}})
    connect(sandbox, daemon)
    opencode.add_plugin("spinner", SPINNER)
    server = serve(opencode, daemon)
    sessions |= {name: server.new_session() for name in scripts}
    teams = {name: member_of(daemon, session)["team"] for name, session in sessions.items()}
    sandbox.run("agentwatchd", "keep-going", f"{teams['spend']}/opencode", "--max-tokens", "300")
    for name, session in sessions.items():
        server.prompt(session, name)

    trips = dict.fromkeys(("noise", "flip", "churn"), "repetition")
    trips |= {"spin model": "idle_turns", "compact": "compaction_loop", "spend": "spend"}
    for name, reason in trips.items():
        assert record(daemon, "trip", session=sessions[name])["reason"] == reason
        wait_for(lambda name=name: server.status(sessions[name]) == "idle", "the halt")
    record(daemon, "escalate", team=teams["fail"], reason="same_failure")
    record(daemon, "escalate", team=teams["delegate"], reason="subagent_storm")
    record(daemon, "escalate", team=teams["delegate"], reason="turn_hung")
    for name in ("poll", "heed"):
        record(daemon, "turn_settled", session=sessions[name], outcome="completed")
    assert server.texts(sessions["heed"], "assistant")[-1] == "Heeded."
    assert len(daemon.records("trip")) == len(trips)
    assert len(daemon.records("compacted", session=sessions["compact"])) >= 4
    assert len([request for request in model.requests if request.session == sessions["spend"]]) <= 4


def test_a_late_daemon_judges_each_last_turn_by_its_own_request(sandbox, model, opencode, daemon):
    items = dict.fromkeys(("Lexer", "Parser", "Checker", "Printer"), "pending")
    ticked = steps(Todos(items), Todos(items | {"Lexer": "completed"}), "The lexer is in place.")
    long_stop = "Stop here for today. " + " ".join(itertools.repeat("Notes follow.", 9000))
    scripts = {
        NUDGE: "Shall I use tabs?",
        "build": ticked,
        "aside": "The lexer is in place.",
        "Stop here": GOING_ON,
    }
    model.script = by_prompt(scripts)
    connect(sandbox, daemon)
    daemon.stop()
    opencode.configure(snapshot=False)
    server = opencode.serve()
    stalled, left_over, stopped = (server.new_session() for _ in range(3))
    for session, prompt in (
        (stalled, "build"),
        (left_over, "build"),
        (left_over, "aside"),
        (stopped, long_stop),
    ):
        server.ask(session, prompt)
    daemon.start()
    wait_for_hold(daemon, stopped, "told_to_stop")
    record(daemon, "turn_settled", session=left_over)
    wait_for_hold(daemon, stalled, "asked")
    assert nudged(daemon) == [stalled]
    assert len(daemon.records("usage", session=stalled)) == 4


def test_the_second_engine_is_followed_nudged_and_halted(sandbox, model, opencode, daemon):
    def begin(text):
        session = server.post("/api/session", model={"providerID": "mock", "id": "m1"})["data"]["id"]
        server.post(f"/api/session/{session}/prompt", prompt={"text": text})
        return session

    paused = Hang(GOING_ON)
    scripts = {NUDGE: "All done.", "stall": steps(OPEN, Shell("rm nothing"), paused), "loop": Shell("true")}
    model.script = by_prompt(scripts)
    daemon.configure({"policy": QUICK | {"repeats": 4}})
    opencode.configure(permission={"bash": {"*": "allow", "rm *": "ask"}})
    sandbox.write(opencode.config_dir / "opencode.json", json.loads(sandbox.env["OPENCODE_CONFIG_CONTENT"]))
    connect(sandbox, daemon)
    server = serve(opencode, daemon)
    server.get("/api/model")  # The engine loads its providers after its first request.
    wait_for(lambda: server.get("/api/model")["data"], "the engine's models")
    looping, session = begin("loop"), begin("stall")
    ask = record(daemon, "input_requested", session=session)
    record(daemon, "trip", session=looping, reason="repetition")
    wait_for(lambda: looping not in server.get("/api/session/active")["data"], "the halt")
    server.post(f"/api/session/{session}/permission/{ask['request']}/reply", reply="once")
    model.wait_for(lambda request: request.reply is paused)
    assert adapter(daemon)["skipped"] == adapter(daemon)["unknown_fields"] == 0

    daemon.stop()
    paused.release()
    daemon.start()
    record(daemon, "turn_settled", session=session, ending="done")
    assert model.requests[-1].prompts[0] == "stall"
    assert len(daemon.records("usage", session=session)) == 4
