"""A run's temporary directory and private daemon. Neither outlives `run`, even if that is killed."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import tomlkit

from agentwatchd.errors import UserError
from agentwatchd.run.client import MakeClient
from agentwatchd.settings import Settings
from agentwatchd.settings.tokens import Tokens

START_LIMIT = 60.0
STOP_LIMIT = 10.0
# Its input ends when `run` does. The last line that it read is the daemon's process id.
_JANITOR = 'while read -r line; do pid=$line; done; [ -z "$pid" ] || kill -9 "$pid"; sleep 1; rm -rf -- "$1"'


class Scratch:
    def __enter__(self) -> Self:
        self.path = Path(tempfile.mkdtemp(prefix="agentwatchd-"))
        self.has_alerts = False  # The daemon is then given time to send them.
        self._daemon: subprocess.Popen[bytes] | None = None
        self._janitor = _detached(["/bin/sh", "-c", _JANITOR, "sh", str(self.path)], stdin=subprocess.PIPE)
        return self

    def __exit__(self, *_: object) -> None:
        if self._daemon and self.has_alerts:
            self._daemon.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._daemon.wait(STOP_LIMIT)
        for process in filter(None, (self._daemon, self._janitor)):
            process.kill()
            process.communicate()
        shutil.rmtree(self.path, ignore_errors=True)

    def start_daemon(self, users: Settings, make_client: MakeClient) -> tuple[Settings, Tokens]:
        """One with the user's rules and alerts, and none of their hosts, webhooks, ports or state."""
        config, log = self.path / "agentwatchd.toml", self.path / "daemon.log"
        tokens = Tokens(secrets.token_urlsafe(32), secrets.token_urlsafe(32))
        env = {
            name: value for name, value in os.environ.items() if not name.upper().startswith("AGENTWATCHD_")
        }
        env |= {"AGENTWATCHD_TOKEN": tokens.operator, "AGENTWATCHD_HOST_TOKEN": tokens.host}
        command = [sys.executable, "-P", "-m", "agentwatchd", "serve", "--config", str(config)]
        for _ in range(3):  # Someone else may take the port first.
            with socket.create_server(("127.0.0.1", 0)) as probe:
                listen = f"127.0.0.1:{probe.getsockname()[1]}"
            settings = users.model_copy(update={"listen": listen, "state_dir": self.path / "state"})
            config.write_text(tomlkit.dumps(_private_config(settings)), encoding="utf-8")
            with log.open("wb") as output:
                daemon = self._daemon = _detached(command, output=output, env=env)
            assert self._janitor.stdin
            os.write(self._janitor.stdin.fileno(), b"%d\n" % daemon.pid)
            client, deadline = (
                make_client(settings, tokens.operator, START_LIMIT),
                time.monotonic() + START_LIMIT,
            )
            while daemon.poll() is None and time.monotonic() < deadline:
                with suppress(UserError):
                    client.get("/v1/hosts")
                    return settings, tokens
                time.sleep(0.01)
            daemon.kill()
            daemon.wait()
        last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"the private daemon did not start: {last_words or 'it gave no reason'}")


def _private_config(settings: Settings) -> dict[str, Any]:
    kept = {"listen", "state_dir", "mode", "policy", "limits", "alerts", "teams", "directories"}
    config = settings.model_dump(mode="json", include=kept, exclude_unset=True, exclude_none=True)
    config.setdefault("alerts", {})["urls"] = [url.get_secret_value() for url in settings.alerts.urls]
    for team in config.get("teams", {}).values():
        team.pop("webhook", None)
    return config


def _detached(
    command: list[str],
    stdin: int = subprocess.DEVNULL,
    output: Any = subprocess.DEVNULL,
    env: dict[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Out of the terminal's reach, and holding none of our streams open."""
    return subprocess.Popen(
        command,
        stdin=stdin,
        stdout=output,
        stderr=output,
        env=env,
        start_new_session=True,
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, ()),  # Ours are blocked.
    )
