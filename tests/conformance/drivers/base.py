"""What all drivers share: a process that passes for the host's, and the hook forwarder."""

import json
import os
import pty
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from tests.support.waiting import wait_for

HALFWAY = "Step one is done. Now I will do step two."


def iso(at=None):
    return datetime.fromtimestamp(at or time.time(), UTC).isoformat(timespec="milliseconds")


def append(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows))


class Driver:
    """One process of a host, with one session, as the daemon sees it. Each host's driver adds:

    start(resumed)       the session opens
    prompt(text)         a turn begins; gives the daemon's answer
    tool(command, ...)   one model step with a shell call; `output` is its result, `saying` the model's words
                         and `failed` says that it exits with 1
    todos({title: status})
    spend(tokens)        a model call with that much input and no output, told as often as the host tells it
    plan()               the person switches to plan mode, if it has a terminal
    stop(words)          the turn ends; gives the nudge that the host would go on with, or None
    fail(status)         the turn ends on the provider's HTTP error
    escape()             the person interrupts the turn
    goodbye()            what the host says when it exits
    """

    host: str
    has_terminal = True  # Else its sessions are always headless.
    headless_arguments = ("-p", "Begin")
    terminal_arguments = ()
    run_refuses_terminal = False
    nudges_at_stop_by_choice = False  # It has the setting `nudge_at_stop`, which the suite turns on.

    def __init__(self, daemon, *, run="", member="", session=None, cwd="/src/shop"):
        self.daemon, self.run, self.wanted = daemon, run, member
        self.id = session or str(uuid.uuid4())
        self.at_terminal = self.has_terminal and not run
        self.home = daemon.folder / f".{self.host}"
        self.cwd = cwd
        self.warnings = []  # What the model was shown in mid-turn.
        self.cleanup = ExitStack()
        self.process = self._spawn()

    @classmethod
    def connection(cls, home):
        """What `connect` records."""
        return {}

    def _spawn(self):
        program = self.home / "bin" / self.host
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            program.symlink_to("/bin/sh")
        if not self.at_terminal:
            command = [program, "-c", "read _", self.host, *self.headless_arguments]
            return self.cleanup.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            )
        keyboard, terminal = pty.openpty()
        self.cleanup.callback(os.close, keyboard)
        self.cleanup.callback(os.close, terminal)
        # A terminal that a session's leader opens becomes its controlling one.
        script = f"exec <>{os.ttyname(terminal)} >&0 2>&0; echo; read _"
        command = [program, "-c", script, self.host, *self.terminal_arguments]
        process = subprocess.Popen(command, start_new_session=True)
        os.read(keyboard, 1)
        return process

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.cleanup.close()

    def exit(self):
        self.goodbye()
        self.kill()

    def wait_until_connected(self):
        """After the daemon's restart, for a host that holds a connection."""

    def finish_a_turn(self):
        self.prompt()
        self.stop()

    # What the daemon made of it

    def records(self, kind, **fields):
        return self.daemon.records(kind, session=self.id, **fields)

    def wait_for(self, kind, **fields):
        return self.daemon.wait_for_record(kind, session=self.id, **fields)

    def member(self):
        started = self.wait_for("session_started")
        return self.daemon.member(started["team"], started["member"])

    def decisions(self, kind, **fields):
        """About its member."""
        started = self.wait_for("session_started")
        return self.daemon.records(kind, team=started["team"], member=started["member"], **fields)

    def wait_for_decision(self, kind, **fields):
        return wait_for(lambda: self.decisions(kind, **fields), what=f"{kind} {fields}")[0]

    def agenda(self):
        return sorted(item["subject"] for item in self.member()["agenda"])

    def wait_for_hold(self, hold):
        wait_for(lambda: self.member()["hold"] == hold, what=f"the hold {hold}")


class HookedDriver(Driver):
    """A host that reports through the hook forwarder."""

    transcript: Path
    prompt_hook = "UserPromptSubmit"
    delay = 0  # Seconds that each hook spends on its way, as to a daemon that was frozen.

    def __init__(self, daemon, **options):
        super().__init__(daemon, **options)
        self.sent = []  # The payloads, as `replay` reads them.

    def common_fields(self):
        return {"timestamp": iso(time.time() - self.delay), "transcript_path": str(self.transcript)}

    def request(self, event, **fields):
        """The arguments of the forwarder's POST."""
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": self.cwd}
        told = {"Pid": self.process.pid, "Run": self.run, "Member": self.wanted}
        if sys.platform == "linux":
            told["Uptime"] = f"{time.clock_gettime(time.CLOCK_BOOTTIME) - self.delay:.2f}"
        else:
            told["Sent"] = int(time.time() - self.delay)
        headers = {f"X-Agentwatchd-{name}": str(value) for name, value in told.items()}
        return {
            "url": f"/v1/hooks/{self.host}",
            "content": json.dumps(payload | self.common_fields() | fields),
            "headers": headers | {"Authorization": f"Bearer {self.daemon.host_token}"},
        }

    def hook(self, event, **fields):
        reply = self.daemon.http.post(**(request := self.request(event, **fields)))
        self.sent.append(json.loads(request["content"]) | {"at": time.time()})
        assert reply.is_success, reply.text
        if "Tool" in event and (warning := self.added_context(reply.json())):
            self.warnings.append(warning)
        return reply.json()

    def added_context(self, reply):
        return reply.get("hookSpecificOutput", {}).get("additionalContext")

    def start(self, resumed=False):
        self.hook("SessionStart", source="resume" if resumed else "startup")

    def prompt(self, text="Begin"):
        return self.hook(self.prompt_hook, prompt=text)

    def goodbye(self):
        self.hook("SessionEnd", reason="other")

    def call(self, tool, given, result, meanwhile=lambda _call: None):
        """The two hooks around a call, in the form that several hosts have from Claude Code."""
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"call_{uuid.uuid4().hex}"}
        self.hook("PreToolUse", **call)
        meanwhile(call)
        self.hook("PostToolUse", **call, tool_response=result)
        return call
