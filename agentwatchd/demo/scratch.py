"""A daemon of its own, in a directory that is gone afterwards."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import tomlkit

from agentwatchd.errors import UserError

POLICY = {"settle": "1s", "idle_grace": "4s", "attended": "4s", "cooldown": "5s"}
START_WITHIN = 30.0
# The shell outlives this process and sees its pipe close, so even after `kill -9` nothing is left behind.
_KEEPER = """
"$1" -P -m agentwatchd serve --config "$2/agentwatchd.toml" &
exec >&- 2>&-
read -r line
kill $!
wait
rm -rf -- "$2"
"""


@contextmanager
def scratch_daemon() -> Iterator[Path]:
    """Gives the daemon's configuration file. This process forgets the user's `AGENTWATCHD_` variables."""
    for name in [name for name in os.environ if name.upper().startswith("AGENTWATCHD_")]:
        del os.environ[name]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory(prefix="agentwatchd-demo-") as folder:
        config = Path(folder) / "agentwatchd.toml"
        settings = {
            "listen": address,
            "state_dir": f"{folder}/state",
            "log_level": "error",
            "policy": POLICY,
            "alerts": {"desktop": False},
        }
        config.write_text(tomlkit.dumps(settings), encoding="utf-8")
        with subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, "agentwatchd-demo", sys.executable, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as keeper:
            assert keeper.stdin and keeper.stdout
            try:
                _wait_until_ready(address, keeper.stdout.fileno())
                yield config
            finally:
                keeper.communicate()


def _wait_until_ready(address: str, output: int) -> None:
    give_up_at, said = time.monotonic() + START_WITHIN, b""
    with httpx2.Client(trust_env=False, verify=False) as http:  # Plain HTTP: no certificates to load.
        while time.monotonic() < give_up_at:
            with suppress(httpx2.TransportError):
                if http.get(f"http://{address}/readyz").is_success:
                    return
            if select.select([output], [], [], 0.05)[0]:
                if not (more := os.read(output, 4096)):
                    break
                said += more
    raise UserError(
        f"the demo's daemon did not start: {said.decode(errors='replace').strip() or 'timed out'}"
    )
