"""Each real host, started each way that the harness offers: a prompt, a tool call, a reply."""

import pytest

from tests.hosts.harness.script import Shell, steps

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


@pytest.mark.parametrize("host", ["opencode"])
def test_terminal(multiplying, host, request):
    terminal = request.getfixturevalue(host).terminal()
    terminal.submit(PROMPT)
    assert terminal.wait_for(ANSWER)


@pytest.mark.parametrize("host", ["opencode"])
def test_headless(multiplying, sandbox, host, request):
    assert ANSWER in sandbox.run(*request.getfixturevalue(host).headless(PROMPT)).output
