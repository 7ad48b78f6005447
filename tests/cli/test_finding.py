"""Names by which a person knows a session, and `attach`."""

import json
import subprocess
import tempfile

import psutil
import pytest

from tests.support.events import event
from tests.support.waiting import wait_for


def session(team, **fields):
    return event("session_started", "claude", team, session=f"id-{team}", solo=True, **fields)


def test_a_title_a_directory_or_an_id_will_do_for_a_name(start_daemon, tmp_path):
    for folder in ("shop", "twins", "empty"):
        (tmp_path / folder).mkdir()
    (tmp_path / "link").symlink_to("shop")
    daemon = start_daemon()
    daemon.post(session("old", cwd=f"{tmp_path}/shop"), event("session_ended", "claude", "old"))
    daemon.post(session("new", cwd=f"{tmp_path}/shop", title="Fix a/b Größe"))
    daemon.post(*(session(name, cwd=f"{tmp_path}/twins") for name in "ab"))

    def meant(name, cwd=tmp_path):
        return json.loads(daemon.cli("explain", name, "--json", cwd=cwd).stdout)["team"]

    assert {meant(name) for name in ("fix a/b größe", "id-new", "link/", tmp_path / "shop")} == {"new"}
    assert (meant(".", tmp_path / "shop"), meant("shop", "/"), meant("id-old")) == ("new", "new", "old")
    assert "new/claude" in daemon.cli("status", "shop").stdout
    assert daemon.cli("pause", "shop").stdout.startswith("Paused new/claude ")
    twins = daemon.cli("pause", "twins")
    assert (
        twins.returncode == 1 and 'fits 2 live sessions; name one of "a/claude", "b/claude"' in twins.stderr
    )
    nobody = daemon.cli("pause", ".", cwd=tmp_path / "empty")
    assert nobody.returncode == 4 and "no session has been seen in" in nobody.stderr
    assert len(daemon.records("paused")) == 1


def test_attach_without_a_pane_prints_the_command_that_resumes(start_daemon):
    daemon = start_daemon()
    daemon.post(event("member_joined", "claude", "t", host="claude"), session("t", cwd="/src/my shop"))
    live = daemon.cli("attach", "t")
    assert live.stdout == "cd '/src/my shop' && claude --resume id-t\n" and "still running" in live.stderr
    daemon.post(event("session_ended", "claude"), event("session_started", team="custom"))
    assert (daemon.cli("attach", "t").stdout, daemon.cli("attach", "t").stderr) == (live.stdout, "")
    unknown = daemon.cli("attach", "custom")
    assert (unknown.returncode, unknown.stdout) == (1, "") and "no command is known" in unknown.stderr


@pytest.mark.system
def test_attach_goes_to_the_pane_of_the_sessions_own_process(start_daemon):
    daemon = start_daemon()
    with tempfile.TemporaryDirectory() as sockets:  # Short, as a socket's path must be.
        daemon.env["TMUX_TMPDIR"] = sockets
        env = daemon.env | {"TERM": "xterm", "SHELL": "/bin/sh"}

        def tmux(*arguments):
            return subprocess.check_output(["tmux", *arguments], env=env, text=True).strip()

        made = ("-d", "-P", "-F", "#{pane_id} #{pane_pid}", "sleep 300")
        other, _ = tmux("-f", "/dev/null", "new-session", "-s", "work", *made).split()
        try:
            pane, pid = tmux("new-window", *made).split()
            process = {"pid": int(pid), "started": psutil.Process(int(pid)).create_time()}
            for team, claimed in (("t", pane), ("elsewhere", other)):
                daemon.post(session(team, pane=claimed, process=process, headless=True))
            assert daemon.cli("attach", "t").stdout == f"tmux attach-session -t {pane}\n"
            assert daemon.cli("attach", "elsewhere").returncode == 1
            tmux("new-session", "-d", "-s", "person", "unset TMUX; exec agentwatchd attach t")
            wait_for(lambda: tmux("list-clients", "-F", "#{pane_id}") == pane)
            tmux("select-window", "-t", other)
            tmux("new-window", "-t", "work", "agentwatchd attach t; sleep 300")
            wait_for(lambda: tmux("list-clients", "-F", "#{pane_id}") == pane)
        finally:
            tmux("kill-server")
