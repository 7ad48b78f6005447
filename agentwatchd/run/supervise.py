"""One supervised run, from finding a daemon to the exit code."""

import errno
import json
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agentwatchd.connect import forwarder
from agentwatchd.connect.recipe import Site
from agentwatchd.core.model.names import name_key, printable, quoted
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.hosts.launcher import Job, Launch
from agentwatchd.run.child import CannotStart, Child
from agentwatchd.run.client import MakeClient
from agentwatchd.run.detect import find_host
from agentwatchd.run.scratch import Scratch
from agentwatchd.run.watch import Record, Session, Watch
from agentwatchd.settings import Settings
from agentwatchd.settings.files import connected_file
from agentwatchd.settings.tokens import host_token

TRIPPED, UNFINISHED = 90, 91
PATIENCE = 5.0  # For one answer of the daemon.


@dataclass(frozen=True)
class _Daemon:
    settings: Settings
    operator_token: str | None  # None for the usual daemon's, which the client finds itself.
    host_token: str

    @property
    def is_private(self) -> bool:
        return self.operator_token is not None


def supervise(
    command: Sequence[str], host: str | None, seat: str | None, settings: Settings, make_client: MakeClient
) -> int:
    """Returns the exit code, or minus the signal by which `run` should end."""
    host, arguments_at = find_host(command, host)
    if os.sep not in command[0] and not shutil.which(command[0]):
        raise CannotStart(command[0], OSError(errno.ENOENT, "it is not on PATH"))
    if HOSTS[host].hooks and not shutil.which("curl"):
        raise UserError("hooks need curl, which is not on PATH; install it first")
    child, run = Child(), secrets.token_hex(8)
    with Scratch() as scratch:
        daemon = _find_daemon(settings, make_client, scratch)
        watch = Watch(run, make_client(daemon.settings, daemon.operator_token, PATIENCE))
        job = _prepare(command, arguments_at, host, daemon, scratch.path)
        launch: Launch = HOSTS[host].load("launch").launch(job)
        env = {**os.environ, **launch.env, "AGENTWATCHD_RUN": run}
        env.pop("AGENTWATCHD_TOKEN", None)  # With it the agent could lift its own limits.
        if daemon.is_private:  # Silences the hooks that `connect` installed for the usual one.
            env["AGENTWATCHD_RUN_URL"] = daemon.settings.url
        if seat:
            env["AGENTWATCHD_MEMBER"] = seat
        if stop := child.pending_stop():
            return -stop
        child.start(launch.command, env)

        halter = _Halter(child, launch)
        patient = make_client(daemon.settings, daemon.operator_token, None)
        threading.Thread(target=watch.follow, args=(patient, halter.consider), daemon=True).start()
        code = child.wait()
        halter.finish()

        members = _wind_up(watch, lost=code < 0 and not (child.stopped_by_user or halter.halted))
        scratch.has_alerts = watch.alerted
        if child.stopped_by_user:
            return code
        if halter.doubt:
            _say(f"the run tripped, but may go on: {halter.doubt}")
            return TRIPPED
        if members is not None:
            _warn_of_surprises(members, host, seat, code)
        return _verdict(code, watch.sessions, members or [], halter.halted)


def _find_daemon(settings: Settings, make_client: MakeClient, scratch: Scratch) -> _Daemon:
    client = make_client(settings, None, PATIENCE)
    try:
        client.get("/v1/hosts")
        return _Daemon(settings, None, host_token(settings, create=False))
    except UserError as error:
        if not isinstance(error.__context__, ConnectionRefusedError):
            _say(f"{error}; this run gets a private daemon")
    private, tokens = scratch.start_daemon(settings, make_client)
    return _Daemon(private, tokens.operator, tokens.host)


def _prepare(
    command: Sequence[str], arguments_at: int | None, host: str, daemon: _Daemon, folder: Path
) -> Job:
    site = Site(host, daemon.settings.url, folder, Path.home(), daemon.host_token, os.environ)
    site.forwarder.parent.mkdir()
    script = forwarder.script(host, site.url, site.token_file)
    for file, text, mode in ((site.token_file, site.token, 0o600), (site.forwarder, script, 0o700)):
        file.touch(mode)
        file.write_text(text, encoding="utf-8")
    job = Job(command, arguments_at or len(command), folder, site, False, names_host=arguments_at is not None)
    try:
        projects = json.loads(connected_file(daemon.settings.state_dir, host).read_bytes()).get("projects")
    except (OSError, ValueError):
        return job
    here = projects is None or any(map(Path.cwd().is_relative_to, projects))
    return replace(job, connected=here, connected_elsewhere=not here)


class _Halter:
    """Signals a child that its hooks cannot halt."""

    def __init__(self, child: Child, launch: Launch) -> None:
        self.halted = False
        self.doubt: str | None = None  # Why the halt may have left something running.
        self._child, self._launch = child, launch
        self._halting = threading.Lock()

    def consider(self, tripped: Session) -> None:
        first, due = self._launch.halt_signal, tripped.steps_since_trip >= self._launch.halt_after_steps
        if first and due and not (tripped.ended or tripped.overruled):
            with self._halting:
                if self._child.pid and not self.halted:
                    self.halted = True
                    self.doubt = self._child.halt(first)

    def finish(self) -> None:
        """The child is gone; wait for what it had started."""
        with self._halting:
            pass


def _wind_up(watch: Watch, lost: bool) -> list[Record] | None:
    """End the run's sessions. Returns its members as they were left, if the daemon can tell."""
    try:
        watch.catch_up()
        members = watch.members()
        watch.end_sessions("lost" if lost else "closed")
    except (UserError, OSError):
        _say("the daemon was lost during this run, so it is not known whether work is left")
        return None
    return members


def _warn_of_surprises(members: list[Record], host: str, seat: str | None, code: int) -> None:
    if not members and code == 0:
        _say(f"no session reported, so nothing was supervised; see `agentwatchd doctor {host}`")
    names = [f"{each['team']}/{each['member']}" for each in members]
    if seat and names and name_key(seat) not in map(name_key, names):
        _say(f"{seat} already had a live session, so this run was {names[0]}")


def _verdict(code: int, sessions: list[Session], members: list[Record], signalled: bool) -> int:
    # A halted subagent is its parent's to deal with.
    halted = (each for each in sessions if each.trip and (signalled or (each.is_root and not each.overruled)))
    if tripped := next(halted, None):
        _say(f"halted {tripped.team}/{tripped.member} ({tripped.trip})")
        return TRIPPED
    left = [each for each in members if each["agenda_size"] and each["mode"] != "shadow"]
    if code or not left:
        return code
    for member in left:
        titles = ", ".join(quoted(item["subject"] or item["task"], 60) for item in member["agenda"][:5])
        more = f" and {member['agenda_size'] - 5} more" if member["agenda_size"] > 5 else ""
        blocked = f"; blocked on {quoted(member['note'])}" if member["state"] == "blocked" else ""
        _say(f"{member['team']}/{member['member']} left work unfinished: {titles}{more}{blocked}")
    return UNFINISHED


def _say(message: str) -> None:
    with suppress(OSError):  # A closed pipe must not change the exit code.
        os.write(sys.stderr.fileno(), f"agentwatchd: {printable(message)}\n".encode(errors="replace"))
