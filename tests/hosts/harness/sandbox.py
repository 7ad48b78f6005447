"""A throwaway user account: home, project, environment, and every process started in them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.hosts import install
from tests.hosts.harness.isolation import descendants
from tests.hosts.harness.terminal import Terminal
from tests.hosts.harness.waiting import PATIENCE, wait_for

LOG_TAIL = 4000


def merge_into(settings, changes):
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            merge_into(settings[key], value)
        elif isinstance(value, list) and isinstance(settings.get(key), list):
            settings[key].extend(value)
        else:
            settings[key] = value


class Process(subprocess.Popen):
    """Leads its own process group, and writes to files so that no pipe can fill or be held open."""

    def __init__(self, command, log, **options):
        self.logs = [log.with_suffix(".stdout"), log.with_suffix(".stderr")]
        with self.logs[0].open("w") as stdout, self.logs[1].open("w") as stderr:
            super().__init__(command, stdout=stdout, stderr=stderr, start_new_session=True, **options)

    @property
    def output(self):
        return self.logs[0].read_text(errors="replace")

    @property
    def error_output(self):
        return self.logs[1].read_text(errors="replace")

    def stop(self, signum=signal.SIGKILL):
        if self.poll() is None:
            os.killpg(self.pid, signum)
        return self.wait(PATIENCE)


class Sandbox:
    """`env` is what every process gets; drivers and tests add to it before they start one."""

    def __init__(self):
        self._earlier_processes = descendants(os.getpid())
        self._processes = []
        self._terminals = []
        # Not pytest's tmp_path: a Unix socket's path has to fit in 108 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="aw", dir="/tmp")).resolve()
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.log_patterns = ["logs/*"]  # below root; shown when a test fails
        directories = {
            "HOME": self.home,
            "XDG_CONFIG_HOME": self.home / ".config",
            "XDG_CACHE_HOME": self.home / ".cache",
            "XDG_DATA_HOME": self.home / ".local/share",
            "XDG_STATE_HOME": self.home / ".local/state",
            "XDG_RUNTIME_DIR": self.root / "run",
            "TMPDIR": self.root / "tmp",
            "TMUX_TMPDIR": self.root / "tmp",
        }
        for directory in (*directories.values(), self.project, self.root / "bin", self.root / "logs"):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        for program in (
            *(install.BIN / command for command in install.COMMANDS),
            *(Path(shutil.which(name)) for name in ("node", "tmux", "git")),
            Path(sys.executable).with_name("agentwatchd"),
        ):
            (self.root / "bin" / program.name).symlink_to(program)
        self.env = {name: str(directory) for name, directory in directories.items()} | {
            "PATH": f"{self.root / 'bin'}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "DO_NOT_TRACK": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        # Codex and tmux start login shells, in which /etc/profile replaces PATH.
        self.write(".profile", f"export PATH={self.env['PATH']}\n")
        self.write(".tmux.conf", "set -s escape-time 0\n")
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message=Start")

    def write(self, path, content):
        """Writes text, or anything else as JSON, to a path that is absolute or relative to the home."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")
        return path

    def merge(self, path, changes):
        """Merges nested keys, and appends to lists, in a JSON file, which need not exist."""
        path = self.home / path
        settings = json.loads(path.read_text()) if path.exists() else {}
        merge_into(settings, changes)
        self.write(path, settings)

    def start(self, *command, env=None, cwd=None, stdin=subprocess.DEVNULL):
        cwd = cwd or self.project
        process = Process(
            [str(word) for word in command],
            self.root / "logs" / f"{len(self._processes):02}-{Path(command[0]).name}.log",
            env=self.env | {"PWD": str(cwd)} | (env or {}),
            cwd=cwd,
            stdin=stdin,
        )
        self._processes.append(process)
        return process

    def run(self, *command, check=True, timeout=2 * PATIENCE, **options):
        """Runs a command to its end. The result has `returncode`, `output` and `error_output`."""
        __tracebackhide__ = True
        process = self.start(*command, **options)
        if process.wait(timeout) and check:
            raise AssertionError(f"{process.args} exited with {process.returncode}:\n{process.error_output}")
        return process

    def terminal(self, *command, env=None, cwd=None):
        """Starts a command in a new session of this sandbox's own tmux server."""
        terminal = Terminal.open(self, command, env or {}, cwd or self.project)
        self._terminals.append(terminal)
        return terminal

    def diagnostics(self):
        for pattern in self.log_patterns:
            for log in sorted(self.root.glob(pattern)):
                if text := log.read_text(errors="replace")[-LOG_TAIL:].strip():
                    yield str(log.relative_to(self.root)), text
        for terminal in self._terminals:
            with contextlib.suppress(subprocess.CalledProcessError):
                for pane in terminal.panes():
                    yield f"screen {pane.id}", pane.screen

    def _kill_processes(self):
        """Returns true once none is left."""
        remaining = descendants(os.getpid(), sparing=self._earlier_processes)
        for pid in remaining:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, os.WNOHANG)
        return not remaining

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.stop()
        wait_for(self._kill_processes, "the sandbox's processes to end")
        shutil.rmtree(self.root)
