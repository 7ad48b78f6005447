"""The listing in docs/hosts/generic.md, as it is printed."""

import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "hosts" / "generic.md"


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(policy={"idle_grace": "1s", "settle": "0s"}, alerts={"desktop": False})


def agent(daemon, *arguments):
    listing = PAGE.read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    env = {"SUPERVISOR_URL": daemon.url, "AGENTWATCHD_HOST_TOKEN": daemon.host_token}
    command = [sys.executable, "-c", listing, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


def test_it_is_nudged_once_and_finishes(daemon):
    result = agent(daemon)
    assert (result.returncode, result.stdout) == (0, "did: Write the parser\ndid: Test it\n")
    daemon.wait_for_record("delivery", outcome="delivered")
    assert len(daemon.records("nudge")) == 1
    assert daemon.member("shop", "ana")["state"] == "caught_up"


def test_it_is_halted_when_it_spins(daemon):
    assert agent(daemon, "--spin").stderr == "halted by agentwatchd\n"
    assert daemon.records("trip", reason="step_storm")


def test_it_works_without_a_daemon(daemon):
    daemon.kill()
    result = agent(daemon)
    assert (result.returncode, result.stdout, result.stderr) == (0, "did: Write the parser\n", "")
