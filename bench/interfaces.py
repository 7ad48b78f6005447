"""Every other interface, at one size and at ten times that."""

import json
import subprocess
import time
from statistics import median

from bench.processes import daemon, populate
from bench.wire import flood
from bench.workload import Fleet, bodies
from tests.support.daemon import COMMAND
from tests.support.events import event, stalled

POSTS = (
    ("/v1/keep-going", {"team": "big", "member": "m1"}),
    ("/v1/actions", {"action": "pause", "team": "big"}),
)
COMMANDS = (
    *("--version", "status", "explain big/m1", "task list big", "export", "report", "report big/m1"),
    *("tail big/m1 --since 12h --no-follow", "tail --decisions --no-follow", "attach --print big/m2"),
    *(
        "keep-going big/m2 --until true",
        "pause --all",
        "ignore /usr",
        "setup --dry-run --no-service codex",
        "doctor",
    ),
)


def _took(action, runs):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return f"{median(times) * 1e3:,.1f} ms"


def _command(server, *arguments):
    command = [COMMAND, *map(str, arguments)]
    return _took(lambda: subprocess.run(command, env=server.env, capture_output=True, check=True), 3)


async def interfaces():
    for scale in (1, 10):
        with daemon() as server:
            fleet, board = Fleet(100 * scale - 1, 10, 10), Fleet(1, 10, 1000 * scale)
            await populate(server, fleet)
            await flood(server, [bodies((each | {"team": "big"} for each in board.set_up()), 1000)])
            await flood(server, [bodies(stream, 100, 100 * scale) for stream in fleet.streams(10)])
            print(f"With {1000 * scale:,} members, a {board.tasks:,}-task board, {100_000 * scale:,} events:")
            for name, took in _measure(server):
                print(f"  {name}: {took}")


def _measure(server):
    me = {"teamName": "big", "memberName": "m1"}
    server.post(*stalled("m1", "big"))
    status = server.call_tool("member_work_sync_status", me)
    proof = {key: status[key] for key in ("agendaFingerprint", "reportToken")}
    for tool, arguments in {
        "member_work_sync_status": {},
        "member_work_sync_report": proof | {"state": "still_working"},
        "task_list": {},
        "task_update": {"action": "create", "subject": "Another"},
    }.items():
        assert isinstance(server.call_tool(tool, me | arguments), dict)
        yield f"MCP {tool}", _took(lambda: server.call_tool(tool, me | arguments), 30)  # noqa: B023
    for path in ("/metrics", "/v1/teams", "/v1/teams/big", "/v1/report", "/v1/history"):
        yield f"GET {path}", _took(lambda: server.http.get(path).raise_for_status(), 5)  # noqa: B023
    for path, body in POSTS:
        yield f"POST {path}", _took(lambda: server.http.post(path, json=body).raise_for_status(), 9)  # noqa: B023
    server.post(event("session_started", "m2", "big", session="s", host="codex", cwd=str(server.folder)))
    for command in COMMANDS:
        yield command, _command(server, *command.split())


async def team_files():
    for count in (1000, 10_000):
        with daemon() as server:
            root = server.folder / "app"
            for folder in ("teams/big", "tasks/big"):
                (root / folder).mkdir(parents=True)
            roster = {"name": "big", "members": [{"name": f"m{number}"} for number in range(10)]}
            (root / "teams/big/config.json").write_text(json.dumps(roster))
            for number in range(count):
                _write_task(root, number, "pending")
            print(f"A team directory of {count:,} tasks:")
            print(f"  agenda: {_command(server, 'agenda', root, '--json')}")
            assert server.cli("connect", "agent-teams", "--dir", root, "--yes").returncode == 0
            server.wait_for_record("member_joined", member="m9")
            print(f"  from a file's change to its record: {_time_changes(server, root)}")


def _write_task(root, number, status):
    task = {"id": number, "subject": f"Part {number}", "status": status, "owner": f"m{number % 10}"}
    draft = root / "tasks/big/.draft"
    draft.write_text(json.dumps(task | {"blockedBy": [f"#{number - 1}"] if number % 5 == 4 else []}))
    draft.replace(root / f"tasks/big/{number}.json")


def _time_changes(server, root):
    numbers, after = iter(range(100)), server.get("/v1/journal", limit=1)["last_seq"]
    with server.http.stream(
        "GET", f"/v1/journal?after={after}", headers={"Accept": "text/event-stream"}
    ) as reply:
        records = (line for line in reply.iter_lines() if '"task_updated"' in line)

        def change():
            _write_task(root, next(numbers), "in_progress")
            next(records)

        return _took(change, 30)
