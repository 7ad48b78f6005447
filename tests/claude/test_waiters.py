"""The real waiter script, with this process in the place of Claude Code."""

import os
import subprocess
from contextlib import ExitStack

import anyio
import pytest

from agentwatchd.connect import forwarder
from agentwatchd.hosts.claude import waiters
from tests.support.waiting import wait_for

PID = os.getpid()


@pytest.fixture
def pipes(tmp_path):
    return waiters.Waiters(tmp_path / "it's $HOME 名" / "waiters")


@pytest.fixture(params=["sh", "bash --posix"])
def start(request, tmp_path, pipes):
    script = tmp_path / "waiter.sh"
    script.write_text(waiters.script(pipes.folder).replace("/bin/sh", f"/bin/{request.param}"))
    script.chmod(0o700)

    def start(**changes):
        env = {"PATH": os.environ["PATH"], "CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_PID": str(PID)} | changes
        streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        process = stack.enter_context(
            subprocess.Popen(forwarder.command(script), shell=True, env=env, **streams)
        )
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield start


def outcome(process):
    return process.communicate(timeout=20)[1].decode(), process.returncode


def test_a_nudge_arrives_as_it_was_written(start, pipes):
    waiter, text = start(), " [agentwatchd 1]\n$(id) `id` \\n \\c 100%s 名\n" * 3000
    anyio.run(waiters.wake, wait_for(lambda: pipes.pipe_of(PID)), text)
    assert outcome(waiter) == (text, 2)
    assert not pipes.folder.exists()


@pytest.mark.parametrize("other", [{"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}, {"CLAUDE_PID": "1"}])
def test_only_the_terminal_app_is_waited_for(start, other):
    assert outcome(start(**other)) == ("", 0)


def test_there_is_one_waiter_and_a_killed_one_is_replaced(start, pipes):
    first = start()
    wait_for(lambda: pipes.pipe_of(PID))
    assert outcome(start()) == ("", 0)
    first.kill()
    first.wait()
    assert pipes.pipe_of(PID) is None
    start()
    assert [wait_for(lambda: pipes.pipe_of(PID))] == list(pipes.folder.iterdir())


@pytest.mark.parametrize("how", ["dismissed", "timed out"])
def test_a_waiter_that_is_sent_away_wakes_nobody(start, pipes, how):
    waiter = start()
    wait_for(lambda: pipes.pipe_of(PID))
    pipes.dismiss(sparing={str(PID)})
    assert pipes.pipe_of(PID)
    pipes.dismiss(sparing=()) if how == "dismissed" else waiter.terminate()
    assert outcome(waiter) == ("", 0)
    assert not list(pipes.folder.glob("*"))
