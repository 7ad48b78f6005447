"""The real script, run as a host runs it, against a stand-in for the daemon."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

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
@pytest.mark.parametrize("size", [1, 6553, 6554, 300_000])
def test_payload_and_identity_go_in_and_the_reply_comes_out(hook, daemon, shell, size):
    daemon.replies["/v1/hooks/example"] = (200, b'{"reason": "100%s \\n"}')
    payload = (
        "名\r\n \x7f\x01\\%" * size
    ).encode()  # Ten bytes each, around the 64 KiB that bash reads itself.
    env = {"TMUX_PANE": "%3", "AGENTWATCHD_RUN": "r1", "AGENTWATCHD_MEMBER": "t/Zoë $(id)"}
    assert hook(daemon.url, payload, shell, **env) == (0, b'{"reason": "100%s \\n"}', b"")
    [(_, headers, body)] = daemon.requests
    assert body == payload + b"\n"
    assert headers["Authorization"] == "Bearer secret-token"
    assert headers["X-Agentwatchd-Pid"] == str(os.getpid())
    assert (headers["X-Agentwatchd-Pane"], headers["X-Agentwatchd-Run"]) == ("%3", "r1")
    assert headers["X-Agentwatchd-Member"].encode("latin-1").decode() == "t/Zoë $(id)"


def test_a_variable_stays_one_header_and_an_unset_one_is_empty(hook, daemon):
    hook(daemon.url, AGENTWATCHD_MEMBER="alice\nX-Other: 1")
    [(_, headers, _)] = daemon.requests
    assert headers["X-Agentwatchd-Member"] == "alice"
    assert "X-Other" not in headers and headers["X-Agentwatchd-Pane"] == headers["X-Agentwatchd-Run"] == ""


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_environment_changes_nothing(hook, daemon, closed_url, shell):
    daemon.replies["/v1/hooks/example"] = (200, b"{}")
    env = {"http_proxy": closed_url, "POSIXLY_CORRECT": "1", "SHELLOPTS": "errexit:nounset"}
    assert hook(daemon.url, b"[1]", shell, **env, body="x", sent="x", LANG="C.UTF-8") == (0, b"{}", b"")
    [(_, headers, body)] = daemon.requests
    assert (body, headers["X-Agentwatchd-Sent"]) == (b"[1]\n", "")


@pytest.mark.parametrize("status", [401, 500])
def test_silent_on_an_error(hook, daemon, status):
    daemon.replies["/v1/hooks/example"] = (status, b"oops")
    assert hook(daemon.url) == (0, b"", b"")


def test_silent_when_the_daemon_is_down(hook, closed_url):
    assert hook(closed_url) == (0, b"", b"")


@pytest.mark.parametrize("payload", [b"{}", b"x" * 20_000_000], ids=["in reading", "in writing"])
def test_gives_up_on_a_hung_daemon_and_leaves_no_process(hook, payload):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        assert hook(f"http://127.0.0.1:{hung.getsockname()[1]}", payload) == (0, b"", b"")
        with hung.accept()[0] as connection:
            connection.settimeout(10)
            sent = connection.makefile("rb").read()  # To its end, so it was closed.
            assert sent[:5] in (b"POST ", b"")  # A slow machine gives up before the first byte.


def test_gives_up_on_a_daemon_that_takes_no_connection(hook):
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        assert hook(f"http://127.0.0.1:{full.getsockname()[1]}") == (0, b"", b"")


def test_half_a_reply_is_not_printed(hook):
    def answer_and_die():
        with server.accept()[0] as connection:
            while not connection.recv(9999).endswith(b"{}\n"):
                pass
            connection.sendall(b'HTTP/1.1 200 OK\r\ncontent-length: 30\r\n\r\n{"a')

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        answered = pool.submit(answer_and_die)
        assert hook(f"http://127.0.0.1:{server.getsockname()[1]}") == (0, b"", b"")
        answered.result()


def test_an_ipv6_address(hook):
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as server:
        hook(f"http://[::1]:{server.getsockname()[1]}")
        with server.accept()[0] as connection:
            assert b"\r\nHost: [::1]:" in connection.makefile("rb").read()


def test_silent_once_the_script_is_gone(hook):
    assert hook(None) == (0, b"", b"")
