"""`run` after its host has exited: errors, checks and caps. tests/hosts has the real hosts."""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.support import commands
from tests.support.daemon import COMMAND, DaemonProcess
from tests.support.waiting import is_gone, wait_for

pytestmark = pytest.mark.system


def part(output, *before, code=0, lingers=0, **settled):
    ends = [{"type": "turn_settled", **settled}] if settled else []
    return {"events": [*before, *ends], "output": output, "code": code, "lingers": lingers}


DONE = part("the answer", ending="done")
OUTAGE = part("API Error: 529", code=1, outcome="failed", cause="outage")


def limited(seconds):
    return part("limit", code=1, outcome="rate_limited", cause="usage_limit", retry_at=time.time() + seconds)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    policy = {"idle_grace": "100ms", "reset_margin": "100ms", "nudges_per_fingerprint": 2}
    with DaemonProcess(folder, {"policy": policy, "alerts": {"desktop": False}}) as daemon:
        program = folder / "claude"
        program.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('fake_claude.py').read_text()}")
        program.chmod(0o755)
        daemon.env |= {"PATH": f"{folder}:{daemon.env['PATH']}"}
        daemon.env |= {"TEST_URL": daemon.url, "TEST_TOKEN": daemon.host_token}
        yield daemon


@pytest.fixture
def run(daemon, tmp_path):
    def run(plot, *options, command=("claude", "-p", "Begin")):
        (tmp_path / "plot.json").write_text(json.dumps(plot))
        done = daemon.cli("run", *options, "--", *command, cwd=tmp_path, input="piped")
        done.starts = list(map(json.loads, (tmp_path / "starts.jsonl").read_text().splitlines()))
        return done

    return run


def test_errors_are_waited_out_and_only_the_last_result_is_printed(run):
    limit = limited(3)
    done = run([OUTAGE, OUTAGE, limit, DONE])
    assert (done.returncode, done.stdout) == (0, "the answer\n")
    assert [each["input"] for each in done.starts] == ["piped", "", "", ""]
    assert done.starts[3]["at"] > limit["events"][0]["retry_at"]
    assert done.stderr.count("an error at its provider; waiting") == 2
    assert "rate limit; waiting" in done.stderr
    assert "Begin" not in done.starts[1]["arguments"]
    assert "cut off by an error" in done.starts[1]["arguments"][-1]


def test_a_long_result_comes_whole(run):
    answer = "é long line " * 200_000
    assert run([part(answer, ending="done")]).stdout == f"{answer}\n"


def test_a_stream_passes_through_and_has_one_result(run):
    def streaming(each):
        return each | {"output": f'{{"type": "assistant"}}\n{{"type": "result", "code": {each["code"]}}}'}

    done = run([streaming(OUTAGE), streaming(DONE)], command=("claude", "-p", "--output-format=stream-json"))
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows == [{"type": "assistant"}, {"type": "assistant"}, {"type": "result", "code": 0}]


@pytest.mark.parametrize(
    ("first", "options", "command", "why"),
    [
        (limited(86_400), ["--for", "1h"], ["claude"], "its time (--for) is up"),
        (part("x", code=1, outcome="fatal", cause="login"), [], ["claude"], "cannot mend (login)"),
        (OUTAGE, [], ["claude", "--no-session-persistence"], "its session is not saved"),
        (OUTAGE, ["--host", "claude"], ["sh", "-c", "claude"], "a wrapper script would start over"),
    ],
)
def test_it_says_why_an_error_is_not_waited_out(run, first, options, command, why):
    done = run([first, DONE], *options, command=command)
    assert (done.returncode, done.stdout, len(done.starts)) == (1, first["output"] + "\n", 1)
    assert why in done.stderr


def test_a_request_that_is_refused_twice_is_given_up_even_if_the_host_exits_with_0(run):
    done = run([part("400", outcome="failed", cause="bad_request")])
    assert (done.returncode, len(done.starts)) == (91, 2)


def test_a_check_that_stays_red_spends_the_budget_which_a_change_refills(run):
    change = {"type": "tool_finished", "kind": "change", "digest": "d1"}
    first = part("the answer", {"type": "usage", "output": 50, "cost": 2}, ending="done")
    done = run([first, part("mended", change, ending="done")], "--until", "echo red; exit 3")
    assert (done.returncode, done.stdout, len(done.starts)) == (91, "mended\n", 4)
    assert done.starts[1]["arguments"][-1].endswith('exited with 3, and its output ended: "red"')
    assert "the answer" in done.stderr
    assert re.search(
        r"not done: the check exited with 3 \(after \w+; 50 tokens, \$2.00\)\nred\n$", done.stderr
    )


@pytest.mark.parametrize(
    ("ending", "check", "code", "said"),
    [
        ("needs_person", "false", 91, "needs from a person"),
        ("done", "no-such-program", 91, "could not be started"),
        ("progress", "true", 0, "the check passed"),
    ],
)
def test_a_check_that_resumes_nothing(run, ending, check, code, said):
    done = run([part("words", ending=ending)], "--until", check)
    assert (done.returncode, done.stdout, len(done.starts)) == (code, "words\n", 1)
    assert said in done.stderr


def test_a_stop_halfway_that_no_nudge_reached_is_resumed(run):
    done = run([part("half", ending="announces"), DONE])
    assert (done.returncode, done.stdout) == (0, "the answer\n")
    assert "because it stopped halfway" in done.stderr


def test_a_cap_counts_across_resumes_and_its_job_ends_with_the_run(run, daemon):
    spends = part("spent", {"type": "usage", "output": 600, "cost": 1}, ending="done")
    done = run([spends], "--until", "false", "--max-tokens", "1k")
    assert (done.returncode, len(done.starts)) == (90, 2)
    assert done.stderr.endswith("(spend)\n")
    assert "terms" not in daemon.records("job_reserved")[-1]
    assert "terms" not in daemon.records("keep_going")[-1]


def test_a_cost_cap_on_a_model_with_no_price_halts_the_run(run):
    done = run([part("", {"type": "usage", "output": 1}, lingers=60)], "--max-cost", "5")
    assert done.returncode == 90
    assert "no known price" in done.stderr


@pytest.mark.parametrize("waits_for", ["a limit", "the check"])
def test_a_signal_ends_a_wait_and_the_last_result_is_kept(daemon, tmp_path, waits_for):
    first = limited(3600) if waits_for == "a limit" else DONE
    (tmp_path / "plot.json").write_text(json.dumps([first]))
    out, errors, pid = (tmp_path / name for name in ("out", "errors", "pid"))
    command = [COMMAND, "run", "--until", "echo $$ > pid; sleep 99", "--", "claude", "-p"]
    process = commands.start(command, daemon.env, out, errors, os.devnull, tmp_path)
    try:
        wait_for(
            lambda: (
                (pid.exists() and pid.read_text()) or (errors.exists() and "waiting" in errors.read_text())
            )
        )
        process.terminate()
        assert (process.wait(30), out.read_text()) == (-signal.SIGTERM, first["output"] + "\n")
    finally:
        process.kill()
    if waits_for == "the check":
        wait_for(lambda: is_gone(pid.read_text()))
