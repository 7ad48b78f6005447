"""The real OpenCode under the real daemon. It starts slowly, so each test takes several sessions through."""

import itertools
import json
import shutil
import signal
import time
from datetime import datetime

import pytest

from tests.hosts.harness.leaks import Leaks
from tests.hosts.harness.script import Call, Empty, Hang, HttpError, Reply, Shell, Todos, by_prompt, steps
from tests.hosts.harness.waiting import PATIENCE, wait_for
from tests.support.daemon import QUICK, DaemonProcess, free_port

SECRET = "hunter2-3f9a1c"
NUDGE = "[agentwatchd "
GOING_ON = "Now I will write the parser."
OPEN = Todos({"Write the parser": "pending"})
STALL = steps(OPEN, GOING_ON)


def report(request):
    status = request.result_json()
    return Call(
        "sync_report",
        state="still_working",
        agendaFingerprint=status["agendaFingerprint"],
        reportToken=status["reportToken"],
    )


RECOVER = steps(Call("sync_status"), report, Todos({"Write the parser": "completed"}), "All done.")
SPINNER = """
export const Spinner = async ({ client }) => {
  const first = new Map()
  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (!first.has(sessionID)) first.set(sessionID, { kind: parts[0].text, messageID: message.id })
    },
    "chat.params": async ({ sessionID }) => {
      if (first.get(sessionID)?.kind === "spin throw") throw new Error("no call")
    },
    event: async ({ event: { type, properties } }) => {
      const { kind, messageID } = first.get(properties.sessionID) ?? {}
      if (type !== "session.idle" || !kind?.startsWith("spin")) return
      const again = { parts: [{ type: "text", text: "again" }] }
      const body = kind === "spin noop" ? { messageID, parts: [] } : again
      client.session.promptAsync({ path: { id: properties.sessionID }, body })
    },
  }
}
"""


@pytest.fixture
def daemon(sandbox, opencode):
    daemon = DaemonProcess(sandbox.root / "daemon", {"policy": QUICK}, sandbox.env)
    yield daemon
    daemon.__exit__()


def connect(sandbox, daemon, *options):
    daemon.start()
    sandbox.run("agentwatchd", "connect", "opencode", "--yes", *options)


def attach(sandbox, daemon):
    """Returns the arguments for the server that the daemon will look for."""
    port, password = free_port(), sandbox.write("password", "open sesame\n")
    server = {"url": f"http://127.0.0.1:{port}", "password_file": str(password)}
    daemon.configure({"policy": QUICK, "hosts": {"opencode": server}})
    return {"port": port, "password": "open sesame"}


def start(server, prompt, **fields):
    server.prompt(session := server.new_session(), prompt, **fields)
    return session


def record(daemon, kind, **fields):
    return daemon.wait_for_record(kind, PATIENCE, **fields)


def member_of(daemon, session):
    started = record(daemon, "session_started", session=session)
    return daemon.member(started["team"], started["member"])


def wait_for_hold(daemon, session, hold):
    wait_for(lambda: member_of(daemon, session)["hold"] == hold, f"the hold {hold}")


def nudged(daemon):
    return [nudge["session"] for nudge in daemon.records("nudge")]


def adapter(daemon):
    return daemon.get("/v1/hosts")["hosts"]["opencode"]


@pytest.mark.parametrize("feeds", ["plugin", "stream", "both"])
def test_only_the_stalled_session_is_nudged_and_only_once(sandbox, model, opencode, daemon, receiver, feeds):
    arguments = attach(sandbox, daemon) if feeds != "plugin" else {}
    opencode.configure(permission={"bash": {"*": "allow", "rm *": "ask"}}, snapshot=False)
    opencode.configure(agent={"careful": {"mode": "primary"}})
    if feeds == "stream":
        daemon.start()
        headers = {"Authorization": f"Bearer {daemon.host_token}"}
        entry = {"type": "remote", "url": f"{daemon.url}/mcp", "oauth": False, "headers": headers}
        opencode.configure(mcp={"agentwatchd": entry})
    else:
        connect(sandbox, daemon)
    leaks = Leaks(daemon, receiver)
    model.script = by_prompt(
        {
            NUDGE: RECOVER,
            "stall": steps(Shell(f"echo {SECRET}"), OPEN, f"I found {SECRET}. {GOING_ON}"),
            "hang": steps(OPEN, Hang()),
            "back off": steps(OPEN, HttpError(429, SECRET, {"Retry-After": "600"})),
            "remove": steps(OPEN, Shell("rm nothing"), "Removed."),
            "ask": steps(OPEN, "Which grammar do you want?"),
            "bad key": steps(OPEN, HttpError(401, SECRET)),
            "Stop here": STALL,
            "think": STALL,
        }
    )
    server = opencode.serve(**arguments)
    server.get("/session/status")
    wait_for(lambda: adapter(daemon)["feed_up"], "the feed")
    held = {
        name: start(server, name) for name in ("hang", "back off", "remove", "remove it", "ask", "bad key")
    }
    held["stop"] = start(server, "Stop here for today. Do not deploy until I say so.")
    held["plan"] = start(server, "think", agent="plan")
    model.wait_for(lambda request: isinstance(request.reply, Hang))
    server.abort(held["hang"])
    record(daemon, "provider_waiting", session=held["back off"])
    server.abort(held["back off"])
    rejected = record(daemon, "input_requested", session=held["remove it"])
    server.post(f"/permission/{rejected['request']}/reply", reply="reject")
    holds = [
        "interrupted",
        "interrupted",
        "waiting_on_human",
        "interrupted",
        "asked",
        "host_error",
        "told_to_stop",
        "plan_mode",
    ]
    for session, hold in zip(held.values(), holds, strict=True):
        wait_for_hold(daemon, session, hold)

    chosen = {"agent": "careful", "model": {"providerID": "mock", "modelID": "m2"}, "variant": "high"}
    system = f"Never touch {SECRET}. " * 500 + "Ever."
    session = start(server, f"stall {SECRET}", system=system, **chosen)
    last = model.wait_for(lambda request: request.reply == "All done.")
    assert last.result_json(1)["accepted"]
    assert any(system in message.text for message in last.messages if message.role == "system")
    wait_for(lambda: len(daemon.records("turn_settled", session=session)) == 2, "the second turn to end")
    time.sleep(1)

    assert nudged(daemon) == [session]
    assert member_of(daemon, session)["state"] == "caught_up"
    assert [turn.get("origin") for turn in daemon.records("turn_started", session=session)] == [None, "nudge"]
    assert len(daemon.records("step", session=session)) == 7
    spent = [
        (used["model"], used["input"], used["output"]) for used in daemon.records("usage", session=session)
    ]
    assert spent == [("m2", 100, 10)] * 7
    after = server.get(f"/session/{session}")
    assert (after["agent"], after["model"]["id"], after["model"]["variant"]) == ("careful", "m2", "high")
    assert adapter(daemon)["skipped"] == adapter(daemon)["unknown_fields"] == 0
    assert leaks.of(SECRET) == []


def test_all_five_storms_are_stopped_beside_a_working_session(sandbox, model, opencode, daemon):
    # A loaded machine is slower than a storm's usual 30 steps in 10 s.
    daemon.configure({"policy": QUICK | {"storm_steps": 12, "storm_window": "5m"}})
    connect(sandbox, daemon)
    opencode.configure(snapshot=False)
    opencode.add_plugin("spinner", SPINNER)
    waiting = Hang("Neighbour done.")
    loop = Shell("true")
    model.script = by_prompt(
        {"tool loop": loop, f"{NUDGE}warning": loop, "empty": Empty(), "neighbour": waiting}
    )
    server = opencode.serve()
    neighbour = start(server, "neighbour")
    model.wait_for("neighbour")

    for storm in ("empty", "spin model", "spin throw", "spin noop", "tool loop"):
        session = start(server, storm)
        trip = record(daemon, "trip", session=session)
        time.sleep(max(trip["at"] + 2 - time.time(), 0))
        work = [step["at"] for step in daemon.records("step", session=session)]
        print(f"{storm}: {trip['reason']}, last step {max(work) - trip['at']:+.2f} s")
        assert max(work) < trip["at"] + 1
        assert server.status(session) == "idle"

    assert server.status(neighbour) == "busy"
    waiting.release()
    record(daemon, "turn_settled", session=neighbour, outcome="completed")
    prompt = {"parts": [{"type": "text", "text": "hello"}]}
    assert server.http.post(f"/session/{session}/message", json=prompt).is_error
    daemon.process.send_signal(signal.SIGSTOP)
    assert server.ask(session, "hello") == "OK."  # Nothing is refused without the daemon's word.


def test_works_as_before_without_the_daemon_which_then_catches_up(sandbox, model, opencode, daemon):
    connect(sandbox, daemon)
    words = itertools.repeat("word", 3000)
    scripts = {NUDGE: RECOVER, "stall": STALL, "hang": steps(OPEN, Hang()), "talk": Reply(" ".join(words))}
    model.script = by_prompt(scripts)
    server = opencode.serve()
    talker, aborted = start(server, "talk"), start(server, "hang")
    model.wait_for(lambda request: isinstance(request.reply, Hang))
    record(
        daemon, "todos_replaced", session=aborted, todos=[{"text": "Write the parser", "status": "pending"}]
    )
    ended, began = (record(daemon, kind, session=talker)["at"] for kind in ("turn_settled", "turn_started"))
    assert len(daemon.records("runtime_activity", session=talker)) <= ended - began + 1

    daemon.process.send_signal(signal.SIGSTOP)
    assert server.ask(talker, "hello") == "OK."
    assert "OK." in sandbox.run(*opencode.headless("hello")).output
    daemon.kill()
    server.abort(aborted)
    assert server.ask(talker, "stall") == GOING_ON
    assert "agentwatchd" not in server.process.output + server.process.error_output

    daemon.start()
    model.wait_for(lambda request: request.reply == "All done.")
    wait_for_hold(daemon, aborted, "interrupted")
    assert nudged(daemon) == [talker]
    asked = [request for request in model.requests if request.session == talker]
    wait_for(lambda: len(daemon.records("usage", session=talker)) == len(asked), "each call to count once")
    server.process.stop()
    record(daemon, "session_ended", session=aborted, outcome="lost")


@pytest.mark.parametrize("app", ["serve", "terminal"])
def test_the_daemon_is_not_reached_through_a_proxy(sandbox, opencode, daemon, app):
    connect(sandbox, daemon)
    options = {"env": {"HTTP_PROXY": f"http://127.0.0.1:{free_port()}", "NO_PROXY": "localhost"}}
    if app == "serve":
        opencode.serve(**options).new_session()
    else:
        opencode.terminal(**options)
    wait_for(
        lambda: adapter(daemon)["sessions" if app == "serve" else "plugins"], "the plugin to get past it"
    )


def test_a_session_that_the_server_only_lists_is_left_alone(sandbox, model, opencode, daemon):
    model.script = by_prompt({NUDGE: RECOVER, "stall": STALL, "hang": steps(OPEN, Hang())})
    arguments = attach(sandbox, daemon)
    server = opencode.serve(**arguments)
    assert server.ask(server.new_session(), "stall") == GOING_ON
    working = start(server, "hang")
    model.wait_for(lambda request: isinstance(request.reply, Hang))
    daemon.start()
    wait_for_hold(daemon, working, "busy")
    model.script = "Back."
    server.process.stop()
    wait_for_hold(daemon, working, "blind")
    daemon.kill()
    daemon.start()
    opencode.serve(**arguments)
    model.wait_for(NUDGE)
    assert {each["session"] for each in daemon.records("session_started")} == {working}
    assert nudged(daemon) == [working]


def test_the_terminal_app_offline(sandbox, model, opencode, daemon):
    shutil.rmtree(opencode.config_dir)  # With what the harness puts there to skip npm.
    connect(sandbox, daemon)
    model.script = by_prompt({NUDGE: RECOVER, "stall": STALL, "spin": Empty()}, "Hello there.")
    terminal = opencode.terminal()
    terminal.submit("stall")
    terminal.wait_for("All done.")
    log = (sandbox.home / ".local/share/opencode/log/opencode.log").read_text().splitlines()
    gave_up = next(line for line in log if "dependency install failed" in line)
    began, ended = (datetime.fromisoformat(line.split()[0].partition("=")[2]) for line in (log[0], gave_up))
    assert (ended - began).total_seconds() < 70  # What npm's retries alone would take.
    assert [turn.get("origin") for turn in daemon.records("turn_started")][-2:] == ["person", "nudge"]
    record(daemon, "session_started", title="Scripted session", pane=terminal.id)

    terminal.submit("spin")
    trip = record(daemon, "trip")
    record(daemon, "turn_settled", outcome="interrupted")
    terminal.submit("hello")
    terminal.wait_for("agentwatchd halted this session")
    sandbox.run("agentwatchd", "reset", f"{trip['team']}/{trip['member']}")
    terminal.submit("hello again")
    terminal.wait_for("Hello there.")
    terminal.press("C-c")
    record(daemon, "session_ended", outcome="closed")
    sandbox.run("agentwatchd", "disconnect", "opencode", "--yes")
    assert not [*opencode.config_dir.rglob("agentwatchd*"), *opencode.config_dir.glob(".npmrc")]
    assert not (opencode.config_dir / "tui.jsonc").exists()


def test_a_session_that_was_left_for_a_new_one_ends_and_stays_ended(sandbox, model, opencode, daemon):
    daemon.configure({"policy": QUICK | {"idle_grace": "10m"}})
    connect(sandbox, daemon)
    model.script = by_prompt({"stall": STALL}, "Hello there.")
    terminal = opencode.terminal()
    terminal.submit("stall")
    left = record(daemon, "turn_settled")["session"]
    terminal.submit("/new")
    wait_for(lambda: GOING_ON not in terminal.screen, "a new session")
    terminal.submit("hello")
    terminal.wait_for("Hello there.")
    assert record(daemon, "session_ended", outcome="closed")["session"] == left

    daemon.stop()
    daemon.configure({"policy": QUICK})
    daemon.start()
    record(daemon, "feed_restored")
    time.sleep(2)
    assert (adapter(daemon)["sessions"], nudged(daemon)) == (1, [])


@pytest.mark.parametrize("scope", [[], ["--project"]])
def test_a_session_that_is_off_the_screen_is_not_woken(sandbox, model, opencode, daemon, scope):
    if scope:
        opencode.seed_plugin_dependency(sandbox.project / ".opencode")
    connect(sandbox, daemon, *scope)
    model.script = by_prompt({NUDGE: RECOVER, "stall": steps(OPEN, working := Hang(GOING_ON))})
    terminal = opencode.terminal()
    terminal.submit("stall")
    model.wait_for(lambda request: request.reply is working)
    terminal.submit("/new")
    terminal.wait_for("Ask anything")
    working.release()
    assert record(daemon, "delivery")["outcome"] == "superseded"
    record(daemon, "session_ended", outcome="closed")
    assert not [request for request in model.requests if NUDGE in request.prompt]


def test_a_headless_run_is_nudged_only_under_run(sandbox, model, opencode, daemon):
    model.script = by_prompt({NUDGE: RECOVER, "stall": STALL, "spin": Empty()})
    opencode.configure(agent={"careful": {"mode": "primary"}})
    command = opencode.headless("stall", "--agent", "careful")
    supervised = sandbox.run("agentwatchd", "run", "--", *command)
    assert supervised.output.split("\n")[:2] == [GOING_ON, "All done."]
    assert model.requests[-1].result_json(1)["accepted"]
    assert "> build" not in supervised.error_output
    streamed = sandbox.run("agentwatchd", "run", "--", *opencode.headless("stall", "--format", "json"))
    rows = [json.loads(line) for line in streamed.output.splitlines()]
    assert [row["part"]["text"] for row in rows if row["type"] == "text"] == [GOING_ON, "All done."]
    assert sandbox.run("agentwatchd", "run", "--", *opencode.headless("spin"), check=False).returncode > 1

    connect(sandbox, daemon)
    assert sandbox.run(*command).output.strip() == GOING_ON
    record(daemon, "session_ended", outcome="closed")
    assert nudged(daemon) == []
