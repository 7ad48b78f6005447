"""One supervised run, from finding a daemon to the exit code."""

import errno
import json
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentwatchd.connect import forwarder
from agentwatchd.connect.recipe import Site
from agentwatchd.core.model.names import name_key
from agentwatchd.core.model.policy import Policy
from agentwatchd.errors import UserError
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.hosts.launcher import Job, Launch
from agentwatchd.run.child import CannotStart, Child
from agentwatchd.run.client import Client, MakeClient
from agentwatchd.run.detect import find_host
from agentwatchd.run.halting import Halter
from agentwatchd.run.output import Output, answers_before, say
from agentwatchd.run.recording import recorded_input
from agentwatchd.run.resuming import Resumer
from agentwatchd.run.scratch import Scratch
from agentwatchd.run.verdict import TRIPPED, UNSUPERVISED, halted_session, verdict
from agentwatchd.run.watch import UNPRICED, Record, Session, Watch, limit_reached
from agentwatchd.settings import Settings
from agentwatchd.settings.files import connected_file
from agentwatchd.settings.tokens import host_token

PATIENCE = 5.0  # For one answer of the daemon.
LATE_NEWS = 2.0  # How long after a command has failed its provider's error may still be told.


@dataclass(frozen=True)
class _Daemon:
    settings: Settings
    operator_token: str | None  # None for the usual daemon's, which the client finds itself.
    host_token: str

    @property
    def is_private(self) -> bool:
        return self.operator_token is not None


def supervise(
    command: Sequence[str],
    host: str | None,
    seat: str | None,
    terms: Mapping[str, Any],
    settings: Settings,
    make_client: MakeClient,
) -> int:
    """Returns the exit code, or minus the signal by which `run` should end. `terms` are those of a job."""
    host, arguments_at = find_host(command, host)
    if os.sep not in command[0] and not shutil.which(command[0]):
        raise CannotStart(command[0], OSError(errno.ENOENT, "it is not on PATH"))
    child, run, policy = Child(), secrets.token_hex(8), _policy(settings, seat)
    duration = terms.get("duration", policy.keep_going_for)
    check = terms.get("check", policy.check if terms or policy.keep_going else None)
    with Scratch() as scratch:
        daemon = _find_daemon(settings, make_client, scratch, needs_board=seat is not None)
        client = make_client(daemon.settings, daemon.operator_token, PATIENCE)
        watch = Watch(run, client, has_cost_cap="max_cost" in terms)
        env = {**os.environ, "AGENTWATCHD_RUN": run}
        env.pop("AGENTWATCHD_TOKEN", None)  # With it the agent could lift its own limits.
        if daemon.is_private:  # Silences the hooks that `connect` installed for the usual one.
            env["AGENTWATCHD_RUN_URL"] = daemon.settings.url
        if seat:
            env["AGENTWATCHD_MEMBER"] = seat
        job = _prepare(command, arguments_at, host, daemon, scratch.path)
        supervised = _Run(job, env, seat, Resumer(child, watch, policy, check, time.time() + duration))
        patient = make_client(daemon.settings, daemon.operator_token, None)
        threading.Thread(target=watch.follow, args=(patient, supervised.halter.consider), daemon=True).start()
        caps = {name: value for name, value in terms.items() if name != "check"}
        try:
            with _job_at_daemon(client, watch, run, caps | {"duration": duration} if terms else None):
                return supervised.to_its_end()
        finally:
            supervised.output.release()
            scratch.has_alerts = watch.alerted


class _Run:
    """The command, and each command that resumes its session."""

    def __init__(self, job: Job, env: Mapping[str, str], seat: str | None, resumer: Resumer) -> None:
        self._job, self._env, self._seat, self._resumer = job, env, seat, resumer
        self._child, self._watch, self._launcher = (
            resumer.child,
            resumer.watch,
            HOSTS[job.site.host].load("launch"),
        )
        self._launch: Launch = self._launcher.launch(job)
        self._refusal = self._why_not_resumable()
        self._is_resumed, self._input_file = False, job.scratch / "input"
        self._refused_at: str | None = None
        self.halter = Halter(self._child, self._launch)
        self.output = Output(self._launch, may_resume=self._refusal is None)

    def to_its_end(self) -> int:
        child, watch, halter = self._child, self._watch, self.halter
        started = time.time()
        while not (stop := child.pending_stop()):
            since = time.time()
            code = self._run_once()
            members = self._wind_up(code)
            self._show_earlier_answers(since)
            if child.stopped_by:
                return code
            if halter.doubt:
                say(f"the run tripped, but may go on: {halter.doubt}")
                return TRIPPED
            if halted := halted_session(watch.sessions, halter.halted):
                unpriced = ": its model has no known price, so --max-cost cannot be kept; use --max-tokens"
                say(f"halted {halted.name}{unpriced if halted.trip == UNPRICED else f' ({halted.trip})'}")
                return TRIPPED
            if self._refused_at:
                say(f"the daemon has reached {self._refused_at} and refused this run: nothing was supervised")
                return code or UNSUPERVISED
            if members is not None and not self._is_resumed:
                self._warn_of_surprises([session.name for session, _ in members], code)
            main = watch.main
            member = next((view for session, view in members or () if session is main), None)
            prompt = self._resumer.next_prompt(code, member, self._refusal)
            if child.stopped_by:
                return -child.stopped_by
            if prompt is None or main is None:
                return verdict(code, members or [], self._resumer.checked, time.time() - started)
            self._launch = self._launcher.launch(self._next_job(main, prompt))
            main.outcome, main.ending, main.answered = None, None, False
        return -stop

    def _next_job(self, session: Session, prompt: str) -> Job:
        if self._launch.repeat and not session.answered:
            self._watch.replaced = session
            self._env = {**self._env, "AGENTWATCHD_MEMBER": session.name}  # Whose job holds the caps.
            return self._launch.repeat
        job: Job = self._launcher.resume(self._job, session.id, prompt)
        self._input_file.write_text(job.input, encoding="utf-8")
        self._is_resumed = True
        return job

    def _input(self) -> AbstractContextManager[int | None]:
        may_repeat = self._launch.repeat and not self._refusal
        return recorded_input(self._input_file) if self._is_resumed or may_repeat else nullcontext()

    def _why_not_resumable(self) -> str | None:
        if not self._job.names_host:
            return "a wrapper script would start over"
        try:
            self._launcher.resume(self._job, "session", "prompt")
        except UserError as error:
            return str(error)
        return None

    def _run_once(self) -> int:
        with self._input() as stdin, self.output.capture() as stdout:
            self._child.start(self._launch.command, {**self._env, **self._launch.env}, stdin, stdout)
            code = self._child.wait()
            self.halter.finish()
        return code

    def _wind_up(self, code: int) -> list[tuple[Session, Record]] | None:
        """End the run's sessions. Returns its members as they were left, if the daemon can tell."""
        watch, by_itself = self._watch, not (self._child.stopped_by or self.halter.halted)
        try:
            watch.catch_up()
            if self._launch.exit_hook and code >= 0 and by_itself:
                watch.tell_of_exit(self._job.site.host, self._launch.exit_hook)
            elif code > 0 and by_itself:
                self._await_error()
            members, self._refused_at = watch.members(), watch.was_refused()
            watch.end_sessions("lost" if code < 0 and by_itself else "closed")
        except (UserError, OSError):
            say("the daemon was lost during this run, so it is not known whether work is left")
            return None
        return members

    def _await_error(self) -> None:
        main, deadline = self._watch.main, time.monotonic() + LATE_NEWS
        while main and not (main.outcome or main.ended or main.trip) and time.monotonic() < deadline:
            time.sleep(0.05)

    def _show_earlier_answers(self, since: float) -> None:
        for session in self._watch.sessions:
            if session.marks and session.transcript and (answer_in := self._launch.answer_in):
                for answer in answers_before(session.marks, Path(session.transcript), answer_in, since):
                    say("it had said earlier:", answer)
            session.marks.clear()

    def _warn_of_surprises(self, names: list[str], code: int) -> None:
        host = self._job.site.host
        if not names and code == 0:
            say(f"no session reported, so nothing was supervised; see `agentwatchd doctor {host}`")
        if self._seat and names and name_key(self._seat) not in map(name_key, names):
            say(f"{self._seat} already had a live session, so this run was {names[0]}")


def _policy(settings: Settings, seat: str | None) -> Policy:
    if seat:
        return settings.rulebook().policy_for(team_key=name_key(seat.rpartition("/")[0]))
    return settings.rulebook().policy_for(cwd=str(Path.cwd()))


@contextmanager
def _job_at_daemon(client: Client, watch: Watch, run: str, terms: Mapping[str, Any] | None) -> Iterator[None]:
    """The daemon keeps the caps. A job that outlasted the run would push its member's next session."""
    if terms is None:
        yield
        return
    reserved = {"type": "job_reserved", "run": run}
    client.post("/v1/events", reserved | {"terms": terms})
    try:
        yield
    finally:
        ends = (
            [{"type": "keep_going", "team": main.team, "member": main.member}] if (main := watch.main) else []
        )
        with suppress(UserError, OSError):
            client.post("/v1/events", [reserved, *ends])


def _find_daemon(settings: Settings, make_client: MakeClient, scratch: Scratch, needs_board: bool) -> _Daemon:
    client = make_client(settings, None, PATIENCE)
    try:
        if (limit := limit_reached(client)) is None or needs_board:
            return _Daemon(settings, None, host_token(settings, create=False))
        say(f"the daemon has reached {limit}; this run gets a private daemon")
    except UserError as error:
        if not isinstance(error.__context__, ConnectionRefusedError):
            say(f"{error}; this run gets a private daemon")
    private, tokens = scratch.start_daemon(settings, make_client)
    return _Daemon(private, tokens.operator, tokens.host)


def _prepare(
    command: Sequence[str], arguments_at: int | None, host: str, daemon: _Daemon, folder: Path
) -> Job:
    site = Site(host, daemon.settings.url, folder, Path.home(), daemon.host_token, os.environ)
    site.forwarder.parent.mkdir()
    files = [(site.token_file, site.token, 0o600)]
    if HOSTS[host].hooks:
        files.append((site.forwarder, forwarder.script(host, site.url, site.token_file), 0o700))
    for file, text, mode in files:
        file.touch(mode)
        file.write_text(text, encoding="utf-8")
    job = Job(command, arguments_at or len(command), folder, site, False, names_host=arguments_at is not None)
    try:
        projects = json.loads(connected_file(daemon.settings.state_dir, host).read_bytes()).get("projects")
    except (OSError, ValueError):
        return job
    here = projects is None or any(map(Path.cwd().is_relative_to, projects))
    return replace(job, connected=here, connected_elsewhere=not here)
