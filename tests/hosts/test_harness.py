"""Each real host, started each way that the harness offers: a prompt, a tool call, a reply."""

import pytest

from tests.hosts.harness.claude import spawn_teammate
from tests.hosts.harness.script import Shell, by_prompt, steps

PROMPT = "Multiply the numbers"
ANSWER = "The product is 42."


@pytest.fixture
def multiplying(model):
    """A model whose answer is right only if the host ran its command and returned the output."""

    def conclude(request):
        return ANSWER if PROMPT in request.prompt and "product=42" in request.results[0] else "Wrong."

    model.script = steps(Shell("expr 6 '*' 7 | sed s/^/product=/"), conclude)


def test_opencode_serve(multiplying, model, opencode):
    opencode.add_plugin("idle", "export const Idle = async () => ({})")
    server = opencode.serve(password="secret")
    session = server.new_session()
    assert server.ask(session, PROMPT) == ANSWER
    assert [request.session for request in model.requests] == [session, session]
    assert server.http.get("/global/health", auth=None).status_code == 401


@pytest.mark.parametrize("host", ["opencode", "claude", "codex"])
def test_terminal(multiplying, sandbox, host, request):
    terminal = request.getfixturevalue(host).terminal()
    terminal.submit(PROMPT)
    assert terminal.wait_for(ANSWER)


@pytest.mark.parametrize("host", ["opencode", "claude", "codex", "gemini", "copilot"])
def test_headless(multiplying, sandbox, host, request):
    assert ANSWER in sandbox.run(*request.getfixturevalue(host).headless(PROMPT)).output


@pytest.mark.parametrize(("mode", "panes"), [("in-process", 1), ("tmux", 2)])
def test_claude_team(multiplying, model, claude, mode, panes):
    lead = steps(spawn_teammate("alice", PROMPT), "Spawned.")
    model.script = by_prompt({"Form a team": lead, PROMPT: model.script})
    terminal = claude.team(mode)
    terminal.submit("Form a team")
    model.wait_for(lambda request: request.reply == ANSWER)
    [team] = claude.teams()
    assert [member["name"] for member in team["members"]] == ["team-lead", "alice"]
    assert len(terminal.panes()) == panes
