"""The real script, run as a host runs it, against a stand-in for the daemon."""

import os
import socket
import subprocess

import pytest

from agentwatchd.connect import forwarder

pytestmark = pytest.mark.system


@pytest.fixture
def hook(tmp_path):
    folder = tmp_path / "it's $HOME 名"
    folder.mkdir()
    (folder / "token").write_text("secret-token")

    def run(url, payload=b"{}", shell="sh", **env):
        script = folder / "hook.sh"
        if url:
            script.write_text(forwarder.script("example", url, folder / "token"))
            script.chmod(0o700)
        done = subprocess.run(
            [shell, "-c", forwarder.command(script)],
            input=payload,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), **env},
            capture_output=True,
            timeout=30,
        )
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_payload_and_identity_go_in_and_the_reply_comes_out(hook, daemon, shell):
    daemon.replies["/v1/hooks/example"] = (200, b'{"reason": "100%s \\n"}')
    payload = ("名\r\n" * 300_000).encode()
    env = {"TMUX_PANE": "%3", "AGENTWATCHD_RUN": "r1", "AGENTWATCHD_MEMBER": "t/Zoë $(id)"}
    assert hook(daemon.url, payload, shell, **env) == (0, b'{"reason": "100%s \\n"}', b"")
    [(_, headers, body)] = daemon.requests
    assert body == payload
    assert headers["Authorization"] == "Bearer secret-token"
    assert headers["X-Agentwatchd-Pid"] == str(os.getpid())
    assert (headers["X-Agentwatchd-Pane"], headers["X-Agentwatchd-Run"]) == ("%3", "r1")
    assert headers["X-Agentwatchd-Member"].encode("latin-1").decode() == "t/Zoë $(id)"
    assert "Expect" not in headers


def test_a_variable_stays_one_header_and_an_unset_one_sends_none(hook, daemon):
    hook(daemon.url, AGENTWATCHD_MEMBER="alice\nX-Other: 1")
    [(_, headers, _)] = daemon.requests
    assert headers["X-Agentwatchd-Member"] == "alice"
    assert not {"X-Other", "X-Agentwatchd-Pane", "X-Agentwatchd-Run"} & set(headers)


def test_proxies_and_curlrc_are_ignored(hook, daemon, closed_url, tmp_path):
    daemon.replies["/v1/hooks/example"] = (200, b"{}")
    (tmp_path / ".curlrc").write_text("include\n")
    assert hook(daemon.url, http_proxy=closed_url, ALL_PROXY=closed_url) == (0, b"{}", b"")


@pytest.mark.parametrize("status", [401, 500])
def test_silent_on_an_error(hook, daemon, status):
    daemon.replies["/v1/hooks/example"] = (status, b"oops")
    assert hook(daemon.url) == (0, b"", b"")


def test_silent_when_the_daemon_is_down(hook, closed_url):
    assert hook(closed_url) == (0, b"", b"")


def test_gives_up_on_a_hung_daemon(hook):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        assert hook(f"http://127.0.0.1:{hung.getsockname()[1]}") == (0, b"", b"")


def test_silent_once_the_script_is_gone(hook):
    assert hook(None) == (0, b"", b"")
