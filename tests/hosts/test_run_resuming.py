"""`run` resumes a host's session after its provider's error and after a failed check."""

import json

import pytest

from tests.hosts.harness.script import HttpError, Shell, by_prompt, steps
from tests.support.daemon import DaemonProcess

CHECK = "echo 3 tests are red; test -e mended"
ANSWER = "Mended it. All done."


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def rows(kind):
    return lambda output: [row for row in lines(output) if row["type"] in kind.split()]


# The options that make a host print JSON, and how to find the results in that.
FORMATS = {
    "claude": (["--output-format", "json"], lines),
    "codex": (["--json"], rows("turn.completed turn.failed error")),
    "opencode": (["--format", "json"], lambda output: rows("text error")(output)[-1:]),
    "gemini": (["-o", "json"], lambda output: [json.loads(output)]),
    "copilot": (["--output-format", "json"], rows("result")),
    "qwen": (["-o", "stream-json"], rows("result")),
}


def with_quick_errors(name, host, sandbox):
    """An error that the host soon gives up on. Most would retry a 5xx for minutes."""
    if name == "claude":
        sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        return HttpError(529, "Overloaded")
    if name == "codex":
        host.configure(sandbox_mode="danger-full-access")
        return HttpError(503, "Overloaded")
    return HttpError(400, "Scripted failure")


@pytest.mark.parametrize("name", FORMATS)
def test_an_error_and_a_failed_check_end_in_one_good_result(name, request, sandbox, model):
    host, (options, results_in) = request.getfixturevalue(name), FORMATS[name]
    error, mend = with_quick_errors(name, host, sandbox), steps(Shell("touch mended"), ANSWER)
    later = by_prompt({"3 tests are red": mend}, default="All done.")
    config = {"policy": {"idle_grace": "200ms"}, "alerts": {"desktop": False}}
    with DaemonProcess(sandbox.root / "daemon", config, sandbox.env) as daemon:
        model.script = lambda _request: later if daemon.records("session_ended") else error
        command = ["agentwatchd", "run", "--until", CHECK, "--", *host.headless("Begin", *options)]
        with sandbox.write("input", "Piped notes").open() as notes:
            done = sandbox.run(*command, stdin=notes, timeout=300)
        turns = daemon.records("turn_started")
        sessions = {(each["team"], each["session"]) for each in daemon.records("session_started")}
        assert len(sessions) == 1 + (name == "gemini")  # It cannot resume one that was never answered.
        assert len(dict(sessions)) == 1
        assert [each["type"] for each in daemon.records() if each["type"] in ("escalate", "news")] == []
    assert len(results_in(done.output)) == 1
    assert ANSWER in done.output
    assert model.requests[-1].mentions("Begin")
    assert model.requests[-1].mentions("Piped notes") == model.requests[0].mentions("Piped notes")
    assert "Begin" not in model.requests[-1].prompt
    assert turns[-1]["origin"] == "nudge"
    for said in ("an error at its provider; waiting", "because the check failed", "the check passed"):
        assert said in done.error_output
