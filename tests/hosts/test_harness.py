"""Each real host, started each way that the harness offers: a prompt, a tool call, a reply."""

import fcntl
import socket
import struct
from pathlib import Path

import pytest

from tests.hosts import install
from tests.hosts.harness.claude import member, spawn_teammate
from tests.hosts.harness.isolation import IFF_UP
from tests.hosts.harness.sandbox import Sandbox
from tests.hosts.harness.script import Shell, by_prompt, steps

SIOCGIFFLAGS = 0x8913
PROMPT = "Multiply the numbers"
ANSWER = "The product is 42."


@pytest.fixture
def multiplying(model):
    """A model whose answer is right only if the host ran its command and returned the output."""

    def conclude(request):
        return ANSWER if PROMPT in request.prompt and "product=42" in request.results[0] else "Wrong."

    model.script = steps(Shell("expr 6 '*' 7 | sed s/^/product=/ | tee product.txt"), conclude)


def test_only_loopback_is_up(sandbox):
    def is_up(name):
        with socket.socket() as control:
            flags = fcntl.ioctl(control, SIOCGIFFLAGS, struct.pack("16s24x", name.encode()))
        return struct.unpack_from("16xH", flags)[0] & IFF_UP

    assert [name for _, name in socket.if_nameindex() if is_up(name)] == ["lo"]
    assert sandbox.run("readlink", "/proc/self/ns/net").output.strip() == str(
        Path("/proc/self/ns/net").readlink()
    )


def test_a_login_shell_finds_the_pinned_hosts_and_none_of_our_environment(monkeypatch, sandbox):
    monkeypatch.setenv("OUTSIDE", "leaked")
    for command in install.COMMANDS:
        found = sandbox.run("bash", "-lc", f"command -v {command}").output.strip()
        assert Path(found).samefile(install.BIN / command)
    assert "leaked" not in sandbox.run("env").output


def test_a_detached_process_ends_with_its_sandbox():
    with Sandbox() as sandbox:
        pid = sandbox.run("sh", "-c", "setsid sleep 600 & echo $!").output.strip()
        assert Path("/proc", pid).exists()
    assert not Path("/proc", pid).exists()
    assert not sandbox.root.exists()


def test_opencode_serve(multiplying, model, opencode):
    opencode.add_plugin("idle", "export const Idle = async () => ({})")
    server = opencode.serve(password="secret")
    session = server.new_session()
    assert server.ask(session, PROMPT) == ANSWER
    assert [request.session for request in model.requests] == [session, session]
    assert server.http.get("/global/health", auth=None).status_code == 401


@pytest.mark.parametrize("host", ["opencode", "claude", "codex"])
def test_terminal(multiplying, host, request):
    terminal = request.getfixturevalue(host).terminal()
    terminal.submit(PROMPT)
    assert terminal.wait_for(ANSWER)


@pytest.mark.parametrize("host", ["opencode", "claude", "codex", "gemini", "copilot", "qwen"])
def test_headless(multiplying, sandbox, host, request):
    assert ANSWER in sandbox.run(*request.getfixturevalue(host).headless(PROMPT)).output


@pytest.mark.parametrize(("mode", "panes"), [("in-process", 1), ("tmux", 2)])
def test_claude_team(multiplying, model, claude, mode, panes):
    lead = steps(spawn_teammate("alice", PROMPT), "Spawned.")
    model.script = by_prompt({"Form a team": lead, PROMPT: model.script})
    terminal = claude.team(mode)
    terminal.submit("Form a team")
    model.wait_for(lambda request: request.reply == ANSWER and member(request) == "alice")
    [team] = claude.teams()
    assert [member["name"] for member in team["members"]] == ["team-lead", "alice"]
    assert len(terminal.panes()) == panes
