"""One run of a check."""

import os

import pytest

from agentwatchd.dispatch.check_process import QUOTED, CheckProcess
from tests.support.waiting import is_gone, wait_for


def run(command, directory, timeout=30, **env):
    return CheckProcess(command, directory and str(directory), {"PATH": os.defpath} | env).run(timeout)


@pytest.mark.parametrize(
    ("command", "outcome", "code"),
    [
        ("true", "passed", 0),
        ("cat; sleep 0 & wait", "passed", 0),
        ("exit 3", "failed", 3),
        ("kill -SEGV $$", "failed", 139),
        ("no-such-program", "unstartable", 127),
        ("/dev/null", "unstartable", 126),
    ],
)
def test_the_exit_code_decides(tmp_path, command, outcome, code):
    result = run(command, tmp_path)
    assert (result.outcome, result.exit_code) == (outcome, code)


def test_it_cannot_start_without_its_directory(tmp_path):
    assert {run("true", each).outcome for each in (None, ".", tmp_path / "gone")} == {"unstartable"}


def test_it_gets_none_of_our_variables(tmp_path):
    result = run("env", tmp_path, AGENTWATCHD_TOKEN="secret", agentwatchd_alerts__urls="secret", MINE="kept")
    assert "MINE=kept" in result.output
    assert "secret" not in result.output


def test_only_the_end_of_its_output_is_quoted_and_on_one_line(tmp_path):
    result = run(r"""seq 200000; printf '\033[31m"red"\033[0m\007\n\377\n' >&2; exit 1""", tmp_path)
    assert len(result.output) == QUOTED
    assert result.for_agent().endswith(r"200000\n\"red\"\n" + '\ufffd"')
    assert "\n" not in result.for_agent()


def test_at_its_timeout_it_is_killed_with_what_it_started(tmp_path):
    result = run("sleep 99 & echo $!; timeout 99 sleep 99 & echo $!; echo $$; wait", tmp_path, timeout=1.5)
    assert (result.outcome, result.exit_code, len(result.output.split())) == ("failed", None, 3)
    assert "killed at its time limit" in result.for_agent()
    wait_for(lambda: all(map(is_gone, result.output.split())))


def test_a_server_that_it_leaves_behind_neither_holds_it_up_nor_stays(tmp_path):
    result = run("sleep 99 & echo $!", tmp_path)
    assert result.outcome == "passed"
    wait_for(lambda: is_gone(result.output))
