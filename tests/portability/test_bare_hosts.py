"""Hosts' sessions under a daemon that lacks what only Linux has."""

import os
import pty
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest

from tests.claude.stand_in import StandIn, write_json
from tests.portability.bare import bare_daemon
from tests.run.hooks import Hooks
from tests.support.daemon import QUICK, DaemonProcess
from tests.support.waiting import wait_for

pytestmark = pytest.mark.system

PROMPTS = {"gemini": "BeforeAgent", "copilot": "UserPromptSubmit"}


@pytest.fixture
def claude(tmp_path):
    """A session in mid-turn, whose directory is reached through a link, as /tmp is on macOS."""
    with tempfile.TemporaryDirectory(prefix="aw", dir="/tmp") as folder:  # A socket's path has to be short.
        (root := Path(folder, "claude")).symlink_to(tmp_path)
        daemon = DaemonProcess(tmp_path / "daemon", {"policy": QUICK})
        write_json(daemon.state_dir / "connected" / "claude.json", {"config_dir": str(root)})
        with bare_daemon(daemon), closing(StandIn(daemon, root)) as session:
            session.prompt()
            session.write_task()
            session.wait_for_agenda("Write the parser")
            yield session
            assert '"exception"' not in daemon.log()


def test_esc_is_seen_on_claude(claude):
    claude.set_status("idle")
    claude.wait_for_hold("interrupted")
    assert not claude.received


def test_a_killed_claude_is_noticed(claude):
    claude.process.kill()
    assert claude.daemon.wait_for_record("session_ended", session=claude.id)["outcome"] == "lost"


@pytest.fixture
def start_host(tmp_path):
    """Gives hooks that come from a process which passes for the host, at a terminal, and that process."""

    def start(host, *arguments, **streams):
        assert daemon.cli("connect", host, "--yes").returncode == 0
        keyboard, terminal = pty.openpty()
        stack.callback(os.close, keyboard)
        stack.callback(os.close, terminal)
        # From its own user namespace, the daemon may not see the files that other processes have open.
        beside = ["nsenter", f"--target={daemon.process.pid}", "--user", "--preserve-credentials"]
        process = subprocess.Popen(
            [*beside, "sh", "-c", "read -r line", host, *arguments],
            start_new_session=True,
            preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)),
            **{"stdin": terminal, "stdout": terminal} | streams,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_for(lambda: psutil.Process(process.pid).cmdline()[:1] == ["sh"])
        daemon.http.headers["X-Agentwatchd-Pid"] = str(process.pid)
        return Hooks(daemon, host), process

    daemon = DaemonProcess(tmp_path, {"policy": QUICK, "alerts": {"desktop": False}})
    with bare_daemon(daemon), ExitStack() as stack:
        yield start


@pytest.mark.parametrize("host", PROMPTS)
def test_a_terminal_is_not_taken_for_headless_and_its_end_is_noticed(start_host, host):
    fire, process = start_host(host)
    fire(PROMPTS[host], run="", prompt="Begin")
    assert not fire.daemon.wait_for_record("session_started").get("headless")
    process.kill()
    assert fire.daemon.wait_for_record("session_ended")["outcome"] == "lost"


@pytest.mark.parametrize("how", ["prompt", "file"])
def test_a_run_with_a_prompt_or_redirected_output_is_headless(start_host, tmp_path, how):
    with (tmp_path / "output").open("w") as file:
        fire, _ = (
            start_host("gemini", "-p", "Begin") if how == "prompt" else start_host("gemini", stdout=file)
        )
    fire("BeforeAgent", run="", prompt="Begin")
    assert fire.daemon.wait_for_record("session_started")["headless"]


def test_a_terminal_that_is_opened_later_counts_too(start_host):
    for session in ("s1", "s2"):
        fire, _ = start_host("gemini")
        fire("BeforeAgent", run="", prompt="Begin", session_id=session)
        assert not fire.daemon.wait_for_record("session_started", session=session).get("headless")
