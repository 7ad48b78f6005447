"""Who may call what, and where a caller can make the daemon write."""

import json
import re
import socket
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from agentwatchd.web.app import ENDPOINTS
from tests.claude.stand_in import StandIn, write_json
from tests.robustness.watched import JSON, Watched
from tests.run.hooks import Hooks
from tests.support.events import event, task
from tests.support.waiting import wait_for

# Written out, so that opening a route takes a change here too.
OPEN = {"/", "/dashboard/{name}", "/dashboard/api/sign-in", "/healthz", "/readyz", "/metrics"}
FOR_HOSTS = {"/v1/events", "/v1/hooks/{host}", "/v1/deliveries", "/v1/deliveries/{id}/ack", "/mcp"}


def test_every_route_with_every_kind_of_token(start_daemon):
    daemon = start_daemon()
    code = daemon.http.post("/v1/sign-in-codes").json()["code"]
    browsers = daemon.http.post("/dashboard/api/sign-in", json={"code": code}).json()["token"]
    del daemon.http.headers["Authorization"]

    def status(method, path, token):
        headers = JSON | ({} if token is None else {"Authorization": f"Bearer {token}".strip().encode()})
        with daemon.http.stream(method, re.sub(r"{\w+}", "codex", path), headers=headers) as reply:
            return reply.status_code if reply.status_code in (401, 403) else "let in"

    routes = [*((each.method, each.path) for each in ENDPOINTS), ("POST", "/mcp")]
    assert {path for _, path in routes} > OPEN | FOR_HOSTS
    for method, path in routes:
        stranger = "let in" if path in OPEN else 401
        expected = {
            **dict.fromkeys([None, "", "李", daemon.token[:-1], f"9{browsers}"], stranger),
            browsers: "let in" if path.startswith("/dashboard/api/") else stranger,
            daemon.host_token: "let in" if path in OPEN | FOR_HOSTS else 403,
            daemon.token: "let in",
        }
        assert {token: status(method, path, token) for token in expected} == expected, path


class Decoys:
    """Files and a socket beside the hosts' own directories, in the shapes that the adapters look for."""

    def __init__(self, root, listener):
        self.root, self.folder, self.socket = root, root / "decoy", root / "decoy/s"
        self._listener = listener
        for name in ("config.json", "inboxes/ana.json", "inboxes/team-lead.json", "ana.json", "t.jsonl"):
            write_json(self.folder / name, [])
        listener.bind(str(self.socket))
        listener.listen()
        listener.setblocking(False)
        self.database = self.folder / "session-state/s1/session.db"
        self.database.parent.mkdir(parents=True)
        with closing(sqlite3.connect(self.database)) as database:
            database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE todos (title, status)")
        self._before = self._everything()

    def _everything(self):
        found = (path for path in self.root.rglob("*") if not path.is_relative_to(self.root / "own"))
        return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in found}

    def assert_untouched(self):
        assert self._everything() == self._before
        with pytest.raises(BlockingIOError):
            self._listener.accept()


@pytest.fixture
def decoys():
    # Not under tmp_path: a socket's path has to be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        for part in ("claude", "app/teams", "app/tasks", "copilot"):
            Path(folder, "own", part).mkdir(parents=True)
        yield Decoys(Path(folder).resolve(), listener)


@pytest.fixture
def daemon(tmp_path, decoys):
    own = decoys.root / "own"
    connected = {
        "claude": {"config_dir": str(own / "claude")},
        "agent-teams": {"directory": str(own / "app")},
        "codex": {"socket": str(own / "codex.sock")},
        "copilot": {"home": str(own / "copilot")},
        "gemini": {},
        "opencode": {},
    }
    with Watched(tmp_path, connected, delivery={"attempts": 1}, teams={"pay": {"mode": "active"}}) as daemon:
        yield daemon
        daemon.assert_unharmed()


def wait_for_deliveries(daemon, members):
    """An adapter that is still starting ends the sessions that its host does not know, before any nudge."""

    def dealt_with():
        return {each["member"] for each in daemon.records() if each["type"] in ("delivery", "session_ended")}

    wait_for(lambda: members <= dealt_with(), what="deliveries")


def test_posted_events_lead_to_no_file_or_socket(daemon, decoys):
    ways = ["../../../decoy", "../../../../../decoy/ana", str(decoys.folder), str(decoys.socket)]
    members = set()
    for host in ("claude", "codex", "opencode", "gemini", "copilot", "generic"):
        for way in ways:
            who = {"team": way, "member": f"{host}/../{way}", "session": f"{way}/../{host}"}
            places = {"cwd": str(decoys.folder), "transcript": way if "/s" in way else f"{way}/t.jsonl"}
            started = {"type": "session_started", "host": host} | who | places
            daemon.post(task(host, owner=who["member"], team=way), started, {"type": "turn_settled"} | who)
            members.add(who["member"])
    wait_for_deliveries(daemon, members)
    daemon.stop()
    daemon.start()  # The adapters now pick these sessions up from the journal.
    wait_for(lambda: daemon.records("session_ended", member=f"claude/../{ways[0]}"))
    decoys.assert_untouched()


def test_names_in_team_files_lead_to_no_other_inbox(daemon, decoys):
    teams, names = decoys.root / "own/app/teams", {"../../../../../decoy/ana", f"{decoys.folder}/ana", "ana"}
    write_json(teams / "pay/config.json", {"name": "../../../decoy", "members": [{"name": n} for n in names]})
    for number, name in enumerate(names):
        write_json(teams.with_name("tasks") / f"pay/{number}.json", task(str(number), owner=name)["task"])
    wait_for(lambda: len(daemon.records("task_updated")) == 3)
    daemon.post(*(event("turn_settled", name, "pay") for name in names))
    wait_for_deliveries(daemon, names)
    assert [file.name for file in (teams / "pay/inboxes").iterdir()] == ["ana.json"]
    decoys.assert_untouched()


def test_claude_codes_hooks_lead_to_no_other_socket_or_inbox(daemon, decoys):
    root, name = decoys.root / "own/claude", "../../../../../decoy/ana"
    places = {"cwd": str(decoys.folder), "transcript_path": str(decoys.folder / "t.jsonl")}
    places |= {"messaging_socket_path": str(decoys.socket), "messagingSocketPath": str(decoys.socket)}
    with ExitStack() as stack:
        solo, lead = (stack.enter_context(closing(StandIn(daemon, root))) for _ in range(2))
        solo.write_task()
        solo.prompt(**places)
        solo.stop("Next I will write the parser.", **places)
        wait_for(lambda: solo.received)
        team = lead.lead(name)
        lead.write_task(owner=name)
        lead.hook("SessionStart", **places)
        lead.hook("SubagentStop", agent_id=f"{name}-1", agent_type=name, team_name="../../decoy", **places)
        (inbox,) = wait_for(lambda: list((root / "teams" / team).glob("inboxes/*.json")))
        assert json.loads(inbox.read_text())[0]["from"] == "agentwatchd"
    decoys.assert_untouched()


@pytest.mark.parametrize("host", ["codex", "gemini", "copilot"])
def test_other_hooks_lead_to_no_write(daemon, decoys, host):
    fire = Hooks(daemon, host)
    for session in ("s1", "../../../decoy/session-state/s1"):
        for transcript in (decoys.database.with_name("events.jsonl"), decoys.socket):
            for name in ("SessionStart", "Stop", "AfterAgent"):
                fire(name, session_id=session, transcript_path=str(transcript), cwd=str(decoys.folder))
    assert len({each["session"] for each in daemon.records("session_started")}) == 2
    # Copilot's turn ends only once its transcript says how, which this one never does.
    assert len(daemon.records("turn_settled")) == (0 if host == "copilot" else 4)
    decoys.assert_untouched()
