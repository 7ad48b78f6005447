import os
import pty
import signal
import subprocess
import termios
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from tests.support.daemon import COMMAND
from tests.support.waiting import wait_for


class Running:
    """A command that goes on, with the named streams on a terminal and the others in pipes."""

    def __init__(self, env, arguments, terminal=(), size=(40, 100), **options):
        screen, line = pty.openpty()
        termios.tcsetwinsize(line, size)
        streams = {name: line if name in terminal else subprocess.PIPE for name in ("stdout", "stderr")}
        self.process = subprocess.Popen(
            [COMMAND, *map(str, arguments)],
            env={"TERM": "xterm"} | env,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **{"stdin": subprocess.DEVNULL} | streams | options,
        )
        os.close(line)
        sources = {"screen": os.fdopen(screen, "rb"), "out": self.process.stdout, "err": self.process.stderr}
        self._seen = {name: bytearray() for name in sources}
        self._readers = [
            threading.Thread(target=self._read, args=(source, self._seen[name]), daemon=True)
            for name, source in sources.items()
            if source
        ]
        for reader in self._readers:
            reader.start()

    @staticmethod
    def _read(source, seen):
        with source, suppress(OSError):  # A terminal ends with an error.
            while chunk := source.read1():
                seen += chunk

    def text(self, stream):
        return self._seen[stream].decode(errors="replace")

    def wait_for(self, stream, text, timeout=30):
        wait_for(lambda: text in self.text(stream), timeout, f"{text!r} on {stream}")

    def finish(self, how=None):
        if how:
            self.process.send_signal(how)
        self.process.wait(120)
        for reader in self._readers:
            reader.join(30)
        return self.process.returncode

    def close(self):
        self.finish(signal.SIGKILL)
        print(*(self.text(stream)[-5000:] for stream in self._seen))


@pytest.fixture
def start():
    with ExitStack() as stack:
        yield lambda env, *arguments, **options: stack.enter_context(
            closing(Running(env, arguments, **options))
        )
