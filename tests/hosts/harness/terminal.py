"""A person at a terminal: one pane of the sandbox's tmux server."""

import re
import subprocess
import time
from contextlib import suppress

from tests.hosts.harness.waiting import PATIENCE, wait_for

# Terminal apps take an Enter that closely follows other keys for part of a paste.
PASTE_WINDOW = 0.3


def _tmux(sandbox, *arguments):
    # -S and -f: never the server or the settings of whoever runs the tests.
    command = ["tmux", "-u", "-S", sandbox.root / "run/tmux", "-f", sandbox.home / ".tmux.conf"]
    # tmux ends a command at an argument that ends in a semicolon.
    command += [re.sub(r";$", r"\\;", str(argument)) for argument in arguments]
    return subprocess.check_output(
        command, env=sandbox.env, cwd=sandbox.project, stdin=subprocess.DEVNULL, text=True, timeout=PATIENCE
    )


class Terminal:
    def __init__(self, sandbox, pane_id):
        self._sandbox = sandbox
        self.id = pane_id

    @classmethod
    def open(cls, sandbox, command, env, cwd):
        variables = [f"{name}={value}" for name, value in (sandbox.env | env).items() if name != "TERM"]
        options = ["-d", "-x", 200, "-y", 60, "-c", cwd, "-P", "-F", "#{pane_id}"]
        # The shell outlives the command, so that its last words stay on the screen.
        keep_open = ["sh", "-c", '"$@"; echo "[exited $?]"; exec sleep infinity', "sh"]
        pane_id = _tmux(sandbox, "new-session", *options, "env", *variables, *keep_open, *command)
        return cls(sandbox, pane_id.strip())

    def _tmux(self, command, *arguments):
        return _tmux(self._sandbox, command, "-t", self.id, *arguments)

    @property
    def screen(self):
        return re.sub(r" +$", "", self._tmux("capture-pane", "-p", "-J"), flags=re.MULTILINE).rstrip()

    def panes(self):
        """This pane and those that its program has opened beside it."""
        ids = self._tmux("list-panes", "-s", "-F", "#{pane_id}").split()
        return [Terminal(self._sandbox, pane_id) for pane_id in ids]

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        """Keys go by tmux's names: Enter, Escape, Tab, Down, C-c."""
        self._tmux("send-keys", *keys)

    def submit(self, text):
        """Types a line, sees it appear and presses Enter."""
        ending = text[-20:].strip()
        before = self.screen
        self.type(text)
        wait_for(lambda: (now := self.screen) != before and ending in now, f"{ending!r} to be echoed")
        time.sleep(PASTE_WINDOW)
        self.press("Enter")

    def wait_for(self, text, timeout=PATIENCE):
        """Waits until a string or a compiled pattern is on the screen, and returns the match."""
        __tracebackhide__ = True
        pattern = re.compile(re.escape(text)) if isinstance(text, str) else text
        return wait_for(lambda: pattern.search(self.screen), f"{text!r} on the screen", timeout)

    def wait_for_exit(self):
        """Returns the command's exit code."""
        return int(self.wait_for(re.compile(r"\[exited (\d+)\]"))[1])


def submit_at(terminal, daemon, prompt):
    """Submits a prompt, and waits until the daemon has seen its turn begin."""
    terminal.press("C-u")  # An interrupted prompt is put back in the box.
    turns = len(daemon.records("turn_started"))
    terminal.submit(prompt)
    for _ in range(3):  # On a loaded machine, Enter can be taken for part of a paste.
        with suppress(AssertionError):
            return wait_for(lambda: len(daemon.records("turn_started")) > turns, "a turn", 10)
        terminal.press("Enter")
    raise AssertionError(f"{prompt!r} started no turn")
