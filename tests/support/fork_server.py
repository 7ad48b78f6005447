"""Imports the package once, then forks a process for each command: `python -m tests.support.fork_server`.

It reads a JSON request a line and answers each with a line. `tests.support.commands` is its client.
"""

import atexit
import gc
import json
import os
import pkgutil
import signal
import sys
import time
from importlib import import_module
from pathlib import Path

import agentwatchd
from agentwatchd.cli import main

IMPORTED_ON_FIRST_USE = ("anyio._backends._asyncio", "httpcore2", "rich.live", "typer.rich_utils", "uvloop")


def preload():
    gc.disable()
    own = [module.name for module in pkgutil.walk_packages(agentwatchd.__path__, "agentwatchd.")]
    for name in (*own, *IMPORTED_ON_FIRST_USE):
        if name != "agentwatchd.__main__":
            import_module(name)
    gc.freeze()


def serve():
    """Gives a request to the process forked for it. The server itself ends when its client does."""
    children = set()
    with os.fdopen(os.dup(0)) as requests, os.fdopen(os.dup(1), "w") as answers:
        for request in map(json.loads, requests):
            if pid := request.get("poll"):
                ended, status = os.waitpid(pid, os.WNOHANG)
                children.discard(ended)
                answer = os.waitstatus_to_exitcode(status) if ended else None
            elif answer := os.fork():
                children.add(answer)
            else:
                return request
            print(json.dumps(answer), file=answers, flush=True)
    for pid in children:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def become(command, env, cwd, stdin, stdout, stderr):
    for number, (path, mode) in enumerate([(stdin, "rb"), (stdout, "ab"), (stderr, "ab")]):
        with Path(path).open(mode) as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[:] = command


def leave(code):
    """Runs once the threads have ended. Taking the modules apart would cost more than most commands."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    preload()
    become(**serve())
    try:
        main()
    except SystemExit as leaving:
        if isinstance(leaving.code, int):
            atexit.register(leave, leaving.code)
        raise
