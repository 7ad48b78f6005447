"""What follows when the host has exited: the check, a wait, and the prompt that resumes its session."""

import secrets
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from os import environ
from pathlib import Path

from agentwatchd.core.apply.setbacks import resume_wait
from agentwatchd.core.model.names import quoted
from agentwatchd.core.model.policy import Policy
from agentwatchd.core.model.times import MINUTE, format_duration
from agentwatchd.core.present.messages import short_nudge, why_nudged
from agentwatchd.core.present.words import as_clause
from agentwatchd.core.rules.activation import RESUME
from agentwatchd.core.rules.budgets import BUDGETS
from agentwatchd.dispatch.check_process import CheckProcess, CheckResult
from agentwatchd.errors import UserError
from agentwatchd.run.child import Child
from agentwatchd.run.output import say
from agentwatchd.run.watch import HALFWAY, REPORTED, Record, Session, Watch


@dataclass
class Resumer:
    child: Child
    watch: Watch
    policy: Policy
    check: str | None
    deadline: float
    checked: CheckResult | None = field(default=None, init=False)  # Of the last turn.

    def next_prompt(self, code: int, member: Record | None, refusal: str | None) -> str | None:
        """None if the run is over. `refusal` is why its command cannot be resumed, if so."""
        session, self.checked = self.watch.main, None
        if member and member["mode"] == "shadow":
            return None
        if session and session.outcome in ("failed", "rate_limited"):
            return self._after_error(session, member, refusal)
        if code or (session and session.outcome not in (None, "completed")):
            return None
        if self.check and not (session and session.planning):
            self.checked = result = self._run_check(self.check, session)
            if self.child.stopped_by or result.outcome != "failed":
                return None
            reason, detail = "check_failed", result.for_agent()
        elif session and session.ending in HALFWAY:  # No nudge reached it at its stop.
            reason, detail = "keep_going", ""
        else:
            return None
        if not (session and member) or _waits_for_person(session, member):
            return None
        if obstacle := refusal or self._obstacle(member, time.time(), BUDGETS):
            if self.checked:
                say(f"it is not resumed: {obstacle}")
            return None
        say(
            f"resuming {session.name}, because {'the check failed' if self.checked else 'it stopped halfway'}"
        )
        self.watch.charge(time.time())
        return _prompt(reason, self.check) + detail

    def _after_error(self, session: Session, member: Record | None, refusal: str | None) -> str | None:
        now, policy, is_limit = time.time(), self.policy, session.outcome == "rate_limited"
        what = "its provider's rate limit" if is_limit else "an error at its provider"
        resume_at = now + resume_wait(len(session.errors), policy, session.id)
        if session.retry_at and session.retry_at + policy.reset_margin > now:
            resume_at = session.retry_at + policy.reset_margin
        if session.errors[-2:] == ["bad_request"] * 2:
            refusal = "the provider has refused the same request twice"
        if not (obstacle := refusal or self._obstacle(member, resume_at, ("daily_limit",))):
            wait = f"{format_duration(resume_at - now)}, until {_when(resume_at)}"
            say(f"{session.name} was stopped by {what}; waiting {wait}, to resume it")
            woken = threading.Event()
            self.child.meanwhile(lambda: _sleep_until(resume_at, woken), woken.set)
            if self.child.stopped_by:
                return None
            obstacle = self._obstacle(self._now(session), resume_at, ())
        if obstacle:
            say(f"{session.name} was stopped by {what}, and is not resumed: {obstacle}")
            return None
        self.watch.budgets.sent_at.append(time.time())
        return _prompt(RESUME, None)

    def _now(self, session: Session) -> Record | None:
        with suppress(UserError, OSError):
            self.watch.catch_up()
            return self.watch.member(session)
        return None

    def _obstacle(self, member: Record | None, at: float, budgets: Collection[str]) -> str | None:
        """Why it must not be resumed at that time."""
        if member is None:
            return "without the daemon it would not be supervised"
        if self.watch.stopped_pushing:
            return as_clause(self.watch.stopped_pushing)
        if "paused" in member["holds"]:
            return "an operator paused it"
        if at >= self.deadline:
            return f"its time (--for) is up at {_when(self.deadline)}" + (
                f", and it could go on only at {_when(at)}" * (at > time.time())
            )
        for name in budgets:
            if (
                name in member["diagnostics"]
                or BUDGETS[name].spent_until(self.watch.budgets, self.policy) > at
            ):
                return as_clause(BUDGETS[name].says)
        return None

    def _run_check(self, command: str, session: Session | None) -> CheckResult:
        say(f"checking with {quoted(command)}")
        directory = (session and session.cwd) or str(Path.cwd())
        process = CheckProcess(command, directory, environ, self.child.unblock_signals)
        return self.child.meanwhile(lambda: process.run(self.policy.check_timeout), process.stop)


def _waits_for_person(session: Session, member: Record) -> bool:
    has_reported = member["state"] in REPORTED
    return session.is_held or has_reported or session.ending in ("needs_person", "degenerate")


def _prompt(reason: str, check: str | None) -> str:
    return short_nudge(secrets.token_hex(8), why_nudged(reason, check), whole_answer=True)


def _sleep_until(at: float, woken: threading.Event) -> None:
    """By the wall clock, which goes on while the machine is suspended."""
    while (left := at - time.time()) > 0 and not woken.wait(min(left, MINUTE)):
        pass


def _when(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%b %d %H:%M:%S")
