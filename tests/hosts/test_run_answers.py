"""What `run` does to a script's answer and exit code."""

import json

import pytest

from tests.hosts.harness.claude import create_task
from tests.hosts.harness.script import Reply, Shell, Todos, by_prompt, steps
from tests.support.daemon import DaemonProcess

REVIEW = "Review complete. I found two faults: the parser drops quotes, and the cache never expires."
HALF = "The parser drops quotes. Now I will review the cache."
PLAN = "The plan: first mend the parser, then the cache. Next I will start on the parser."
QUESTION = "Two databases fit the description. Which one should I migrate?"


@pytest.fixture
def daemon(sandbox):
    with DaemonProcess(sandbox.root / "daemon", {"alerts": {"desktop": False}}, sandbox.env) as daemon:
        yield daemon


@pytest.fixture(params=["claude", "codex"])
def ask(request, daemon, sandbox, model):
    """Runs a prompt to the answer that a script reads: Claude Code's `.result`, or Codex's `-o` file."""
    host, file = request.getfixturevalue(request.param), sandbox.root / "answer"
    is_claude = request.param == "claude"
    todo = create_task("Review") if is_claude else Todos({"Review": "in_progress"})

    def ask(first_answer, **how):
        model.script = by_prompt({"[agentwatchd": REVIEW, "Review the change": steps(todo, first_answer)})
        options = ["--output-format", "json"] if is_claude else ["-o", file]
        done = sandbox.run(
            "agentwatchd", "run", "--", *host.headless("Review the change", *options, **how), check=False
        )
        done.answer = json.loads(done.output)["result"] if is_claude else file.read_text()
        done.said = [line for line in done.error_output.splitlines() if line.startswith("agentwatchd: ")]
        return done

    return ask


def test_a_run_is_nudged_only_when_it_stops_halfway_and_loses_no_answer(ask, daemon, model):
    finished = ask(REVIEW)
    assert (finished.returncode, finished.answer) == (0, REVIEW)
    (line,) = finished.said
    assert line.endswith('is done, but did not tick off: "Review"')

    asking = ask(QUESTION)
    assert (asking.returncode, asking.answer) == (91, QUESTION)
    assert "needs from a person" in asking.said[0]
    assert not daemon.records("nudge")

    nudged = ask(HALF)
    assert (nudged.returncode, nudged.answer) == (0, REVIEW)
    assert nudged.said[0].startswith(("agentwatchd: nudging", "agentwatchd: resuming"))
    assert HALF in nudged.error_output
    assert "whole final answer" in model.requests[-1].prompt


@pytest.mark.parametrize("ask", ["claude"], indirect=True)
def test_a_run_in_plan_mode_keeps_its_plan(ask, daemon):
    planned = ask(PLAN, mode="plan")
    assert (planned.returncode, planned.answer, planned.said) == (0, PLAN, [])
    assert not daemon.records("nudge")


@pytest.mark.parametrize(
    ("file", "policy"),
    [("managed-mcp.json", {"mcpServers": {}}), ("managed-settings.json", {"disableSideloadFlags": True})],
)
def test_claude_is_supervised_where_managed_settings_forbid_our_options(sandbox, claude, model, file, policy):
    sandbox.write(f"etc/claude-code/{file}", policy)
    with_own_etc = ["unshare", "--mount", "sh", "-c", 'mount --bind "$HOME/etc" /etc && exec "$@"', "sh"]
    servers = sandbox.write("servers.json", {"mcpServers": {"mine": {"command": "true"}}})
    forbidden = sandbox.run(*with_own_etc, *claude.headless("Review", f"--mcp-config={servers}"), check=False)
    assert forbidden.returncode and not model.requests

    model.script = by_prompt({"[agentwatchd": REVIEW, "Review": HALF})
    done = sandbox.run(*with_own_etc, "agentwatchd", "run", "--", *claude.headless("Review the change"))
    assert done.output == f"{REVIEW}\n"


def test_a_cap_halts_a_run_in_mid_turn(sandbox, claude, model):
    # Its transcript, which tells of usage, is written a moment after each reply.
    model.script = lambda request: Reply(calls=[Shell(f"echo {request.step}")], delay=0.3)
    command = ["agentwatchd", "run", "--max-tokens", "300", "--", *claude.headless("Count")]
    done = sandbox.run(*command, check=False)
    assert done.returncode == 90
    assert done.error_output.endswith("(spend)\n")
    assert 3 <= len(model.requests) <= 6  # Each takes 110.


@pytest.mark.parametrize("name", ["gemini", "qwen"])
def test_an_answer_is_not_lost_where_the_transcript_has_no_nudge(name, request, daemon, sandbox, model):
    model.script = by_prompt({"[agentwatchd": steps(Shell("true"), REVIEW), "Review": HALF})
    command = request.getfixturevalue(name).headless("Review the change", "-o", "json")
    done = sandbox.run("agentwatchd", "run", "--", *command)
    assert REVIEW in json.dumps(json.loads(done.output))
    assert HALF in done.error_output
