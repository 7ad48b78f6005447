"""The checks that the outbox holds. Each has a thread of its own, so one that hangs delays nobody.

A check stays in the outbox until its result is journalled, so after a restart it is run again.
"""

import math
import os
from functools import partial

import anyio
from anyio.abc import TaskGroup

from agentwatchd.core.model.decisions import Check, Checked, Nudge
from agentwatchd.core.model.names import is_within
from agentwatchd.core.model.state import Member
from agentwatchd.core.world import World
from agentwatchd.dispatch.check_process import CheckProcess, CheckResult
from agentwatchd.journal.engine import Engine, Round
from agentwatchd.journal.outbox import Message
from agentwatchd.journal.transaction import Transaction

# These are the daemon's own: its service manager's, and its Python's.
_NOT_INHERITED = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "CREDENTIALS_DIRECTORY", "VIRTUAL_ENV")


class Checks:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._threads = anyio.CapacityLimiter(math.inf)
        self._running: dict[Check, CheckProcess] = {}
        self._failures: dict[Check, CheckResult] = {}

    async def run(self) -> None:
        engine = self._engine
        async with anyio.create_task_group() as tasks:

            def follow(done: Round) -> None:
                for check, process in self._running.items():
                    if not _awaiting(check, done.transaction.world):
                        process.stop()
                if done.transaction.changes.entries:
                    self._start_new(tasks)

            engine.listeners.append(follow)
            try:
                await engine.read(lambda *_: self._start_new(tasks))
                await anyio.sleep_forever()
            finally:
                engine.listeners.remove(follow)

    def with_output(self, message: Message) -> Message:
        """A nudge about a failed check, with how it failed. That is kept in memory only."""
        if not (isinstance(message, Nudge) and message.reason == "check_failed"):
            return message
        member = self._engine.memory.world.member(message.team, message.member)
        for check, result in self._failures.items():
            if member and member.check and member.check.id == check.id:
                return message.model_copy(update={"text": message.text + result.for_agent()})
        return message

    def _start_new(self, tasks: TaskGroup) -> None:
        memory = self._engine.memory
        for check in memory.outbox.checks.values():
            if check not in self._running:
                member = _awaiting(check, memory.world)
                self._running[check] = process = _process_for(member)
                timeout = member.team.policy.check_timeout if member else 0
                tasks.start_soon(self._see_through, check, process, timeout)

    async def _see_through(self, check: Check, process: CheckProcess, timeout: float) -> None:
        try:
            result = await anyio.to_thread.run_sync(
                process.run, timeout, abandon_on_cancel=True, limiter=self._threads
            )
            await self._engine.transact_until_stored(partial(self._record, check, result))
        finally:
            process.stop()
            del self._running[check]

    def _record(self, check: Check, result: CheckResult, tx: Transaction) -> None:
        tx.outbox.drop(check.id)
        self._failures = {
            each: it for each, it in self._failures.items() if _awaiting(each, tx.world, "failed")
        }
        if not _awaiting(check, tx.world):
            return
        if result.outcome == "failed":
            self._failures[check] = result
        tx.decide(
            Checked(
                at=tx.now,
                team=check.team,
                member=check.member,
                id=check.id,
                outcome=result.outcome,
                exit_code=result.exit_code,
                seconds=result.seconds,
            )
        )


def directory_of(member: Member) -> str | None:
    """Where its session was started. A host also reports each subdirectory that its agent changes to."""
    latest, first = member.root.cwd if member.root else None, member.team.cwd
    return first if first and is_within(latest, first) else latest


def _awaiting(check: Check, world: World, state: str = "running") -> Member | None:
    """Its member, unless that has moved on: to another turn, session or job."""
    member = world.member(check.team, check.member)
    is_its = member and member.check and (member.check.id, member.check.state) == (check.id, state)
    return member if is_its else None


def _process_for(member: Member | None) -> CheckProcess:
    """Without a member or a command, one that cannot start."""
    if member is None or member.check_command is None:
        return CheckProcess("", None, {})
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    callers = member.job.terms.environment if member.job else {}
    return CheckProcess(member.check_command, directory_of(member), inherited | callers)
