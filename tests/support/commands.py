"""`agentwatchd` commands as real processes, forked from a server that has already imported the package.

Imports are nine tenths of a command's cost. A test of start-up itself, or one that needs a pipe or a
terminal, gives `COMMAND` to `subprocess` instead.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("agentwatchd"))
LANG = "C.UTF-8"

forking = False  # pytest turns it on. Benchmarks and long runs measure a true start, and its memory.
_one_request = threading.Lock()


def clean_env(home):
    return {"HOME": str(home), "PATH": f"{Path(COMMAND).parent}:/usr/bin:/bin", "LANG": LANG}


@cache
def fork_server():
    server = subprocess.Popen(
        [sys.executable, "-m", "tests.support.fork_server"],
        env=clean_env(os.devnull),
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(server.communicate)
    return server


def _ask(**request):
    with _one_request:
        server = fork_server()
        print(json.dumps(request, default=str), file=server.stdin, flush=True)
        answer = server.stdout.readline()
    assert answer, "the fork server has ended; its error is in the first such test's standard error"
    return json.loads(answer)


class Forked:
    """The part of `Popen` that signals a process and waits for it."""

    def __init__(self, command, **surroundings):
        self.args, self.returncode = command, None
        self.pid = _ask(command=command, **surroundings)

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(poll=self.pid)
        return self.returncode

    def wait(self, timeout=120):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _can_fork(command, env):
    """An interpreter reads these variables only as it starts."""
    changes_start = any(name.startswith(("PYTHON", "LC_", "LD_")) for name in env) or env.get("LANG") != LANG
    return forking and command[0] == COMMAND and not changes_start


def start(command, env, stdout, stderr, stdin=os.devnull, cwd=None):
    """Any command, as a process that appends to the files `stdout` and `stderr`."""
    command = list(map(str, command))
    if _can_fork(command, env):
        return Forked(command, env=env, cwd=cwd or Path.cwd(), stdin=stdin, stdout=stdout, stderr=stderr)
    with Path(stdin).open("rb") as given, stdout.open("ab") as out, stderr.open("ab") as err:
        return subprocess.Popen(command, env=env, cwd=cwd, stdin=given, stdout=out, stderr=err)


def cli(*arguments, env, input="", cwd=None, timeout=120, check=False):
    """What `subprocess.run` gives for `agentwatchd ARGUMENTS`, with the output as text."""
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        stdin.write_text(input, encoding="utf-8")
        process = start([COMMAND, *arguments], env, stdout, stderr, stdin, cwd)
        try:
            code = process.wait(timeout)
        finally:
            process.kill()
        output, errors = stdout.read_text("utf-8"), stderr.read_text("utf-8")
    assert not (check and code), f"{arguments} exited with {code}:\n{errors}"
    return subprocess.CompletedProcess(process.args, code, output, errors)
