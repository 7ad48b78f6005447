"""Follows each conversation's files and process. It exists only while Claude Code is connected."""

import time
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Literal

import anyio
import structlog
from anyio.abc import TaskGroup

from agentwatchd.core.model.state import Member, Session
from agentwatchd.core.world import World
from agentwatchd.errors import UserError
from agentwatchd.hosts.claude import processes
from agentwatchd.hosts.claude.agenda import agenda_events
from agentwatchd.hosts.claude.conversation import Conversation, is_in_process
from agentwatchd.hosts.claude.layout import LEAD, TEAM_NAME, Layout, Status, TeamConfig
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.silences import GRACE, Inference
from agentwatchd.hosts.claude.tasks import parse_task
from agentwatchd.hosts.claude.transcript import Ending, ending_of, read_tail
from agentwatchd.hosts.directory import Seat, sessions_of
from agentwatchd.hosts.exiting import wait_for_exit
from agentwatchd.journal.engine import Engine
from agentwatchd.journal.transaction import Transaction
from agentwatchd.sessions.files.reading import JsonFile, JsonFolder
from agentwatchd.sessions.files.watching import Watcher

log = structlog.get_logger()


class Follower:
    def __init__(self, engine: Engine, layout: Layout, roster: Roster) -> None:
        self.layout = layout
        self.ready = anyio.Event()
        self._engine, self._roster = engine, roster
        self._statuses = JsonFolder(layout.sessions, Status.model_validate)
        self._watcher = Watcher()
        self._due: dict[Conversation, float] = {}  # When to look at each, though no file changes.
        self._exits: dict[tuple[Conversation, int], anyio.CancelScope] = {}

    async def run(self) -> None:
        await self._engine.read(self._pick_up)
        self.ready.set()
        self._watcher, self._exits = Watcher(), {}
        with self._watcher as watcher:
            async with anyio.create_task_group() as tasks:
                while True:
                    conversations = list(self._roster.conversations.values())
                    watcher.follow({self.layout.sessions}.union(*map(_paths, conversations)))
                    self._watch_processes(conversations, tasks)
                    wait = min(self._due.values()) - anyio.current_time() if self._due else None
                    await self._react(await watcher.changes(wait))

    def look_soon(self, conversation: Conversation, delay: float = 0) -> None:
        due = anyio.current_time() + delay
        self._due[conversation] = min(due, self._due.get(conversation, due))
        self._watcher.wake()

    def read(self, conversation: Conversation, touched: Container[Path] = ()) -> None:
        """Bring what it knows from files up to date."""
        if conversation.team is None and (team := self.layout.team_led_by(conversation.id)):
            conversation.team, conversation.tasks = team, None
        if conversation.team and conversation.config is None:
            conversation.config = JsonFile(
                self.layout.team_config(conversation.team), TeamConfig.model_validate
            )
        if conversation.tasks is None and not conversation.pane_teammate:
            conversation.tasks = JsonFolder(
                self.layout.tasks(conversation.team or conversation.id), parse_task
            )
        for source in (conversation.config, conversation.tasks, self._statuses):
            if source:
                source.refresh(touched)
        if conversation.tasks and conversation.tasks.exists and not conversation.writes_todos:
            conversation.called_tasks = {}  # So that nothing is left if the directory goes.
        conversation.status = self._status_of(conversation)
        if conversation.status:
            conversation.status_seen_at = anyio.current_time()

    def ending_of(self, session: Session) -> Ending | None:
        """With its time on the daemon's clock."""
        ending = ending_of(read_tail(self.layout.transcript(session.transcript)))
        drift = self._drift
        return ending and ending._replace(at=ending.at + drift, escaped_at=ending.escaped_at + drift)

    @property
    def _drift(self) -> float:
        """Files have wall time, from which the daemon's clock may be up to two seconds off."""
        return self._engine.clock.now() - time.time()

    async def look(self, conversations: Iterable[Conversation], touched: Container[Path] = ()) -> None:
        """Journal whatever their files say that the journal does not."""

        def look_at_all(tx: Transaction) -> None:
            for conversation in conversations:
                if self._roster.conversations.get(conversation.id) is conversation:
                    try:
                        self._look(tx, conversation, touched)
                    except UserError as error:  # A limit, which must not cost the others their turn.
                        log.warning("session_not_followed", session=conversation.id, error=str(error))

        await self._engine.transact(look_at_all)

    def is_stale(self, status: Status) -> bool:
        """Its file cannot be read now, so this is only the last good value."""
        file = self._statuses.files.get(str(status.pid))
        return file is not None and file.problem is not None

    def is_suspended(self, conversation: Conversation) -> bool:
        pid = _process_of(conversation)
        return pid is not None and processes.is_suspended(pid)

    def problems(self) -> dict[str, str]:
        found = dict.fromkeys(map(str, self._watcher.unwatchable), "cannot be watched")
        for conversation in self._roster.conversations.values():
            found |= conversation.tasks.problems() if conversation.tasks else {}
            if conversation.config and conversation.config.problem:
                found[str(conversation.config.path)] = conversation.config.problem
        return found | self._statuses.problems()

    def _look(self, tx: Transaction, conversation: Conversation, touched: Container[Path]) -> None:
        before = conversation.status
        self.read(conversation, touched)
        if before and not conversation.status:
            conversation.status_seen_at = anyio.current_time()
        if conversation.pid is None and (seat := _visible_pane(conversation)):  # As after a restart.
            conversation.pid = processes.find_teammate(seat)
        if outcome := self._end_of(conversation):
            tx.ingest(self._roster.end(tx.world, conversation, outcome, disband=_team_is_gone(conversation)))
            return
        tx.ingest(list(agenda_events(tx.world, conversation)))
        inference = Inference(conversation, tx.now, self._drift, self.ending_of, self._roster.woken_by)
        inference.draw(tx.world)
        tx.ingest(inference.events)
        self._roster.notice_turns(inference.events)
        if inference.look_again:
            self.look_soon(conversation, GRACE)

    def _end_of(self, conversation: Conversation) -> Literal["closed", "lost"] | None:
        """A program that exits removes its status file and its team. One that crashes leaves them."""
        if conversation.status:
            return "lost" if processes.has_died(conversation.status) else None
        if conversation.pane_teammate:
            unknown = conversation.config and conversation.config.problem
            if not unknown and conversation.pane_teammate not in conversation.teammates:
                return "closed"
            return "lost" if conversation.pid is None and _visible_pane(conversation) else None
        if conversation.status_seen_at is None or f"{conversation.pid}" in self._statuses.never_read():
            return None
        if anyio.current_time() - conversation.status_seen_at >= GRACE:
            return "closed"
        self.look_soon(conversation, GRACE)  # SessionEnd is on its way, and says more.
        return None

    def _status_of(self, conversation: Conversation) -> Status | None:
        """A resumed session can have a second file, left by a crash or kept by another terminal."""
        found = (status for status in self._statuses.values() if status.session_id == conversation.id)
        status = max(
            found, key=lambda each: (each.pid == conversation.pid, each.started_at or 0), default=None
        )
        left_over = status and conversation.pid not in (None, status.pid) and processes.has_died(status)
        return None if left_over else status

    async def _react(self, changed: set[Path]) -> None:
        now = anyio.current_time()
        due = {conversation for conversation, at in self._due.items() if at <= now}
        self._due = {conversation: at for conversation, at in self._due.items() if at > now}
        if statuses_changed := self.layout.sessions in changed:
            self._statuses.refresh(changed)
        for conversation in self._roster.conversations.values():
            if not changed.isdisjoint(_paths(conversation)) or (
                statuses_changed and self._status_of(conversation) != conversation.status
            ):
                due.add(conversation)
        if due:
            await self.look(due, changed)

    def _pick_up(self, world: World, _now: float) -> None:
        for member, session in sessions_of(world, "claude"):
            if not (session.parent or is_in_process(session)):
                conversation = self._roster.conversations.get(session.id) or self._recall(member, session)
                self._roster.conversations[session.id] = conversation
                self.look_soon(conversation)

    def _recall(self, member: Member, session: Session) -> Conversation:
        conversation = Conversation(session.id, transcript=self.layout.transcript(session.transcript))
        conversation.prompted_at = session.previous_event_at or conversation.prompted_at
        if TEAM_NAME.fullmatch(member.team.name) and not member.team.solo:
            if member.name != LEAD:
                conversation.pane_teammate = member.name
            conversation.team = self.layout.team_led_by(session.id) or member.team.name
        if not session.run:  # `run` ends its own sessions, whose files may be elsewhere.
            conversation.status_seen_at = anyio.current_time() - GRACE
        return conversation

    def _watch_processes(self, conversations: list[Conversation], tasks: TaskGroup) -> None:
        wanted = {(each, pid) for each in conversations if (pid := _process_of(each))}
        for key in self._exits.keys() - wanted:
            self._exits.pop(key).cancel()
        for key in wanted - self._exits.keys():
            self._exits[key] = scope = anyio.CancelScope()
            tasks.start_soon(self._await_exit, *key, scope)

    async def _await_exit(self, conversation: Conversation, pid: int, scope: anyio.CancelScope) -> None:
        def end(tx: Transaction) -> None:
            self.read(conversation)
            if self._roster.conversations.get(conversation.id) is conversation:
                outcome = self._end_of(conversation) or ("lost" if conversation.pane_teammate else "closed")
                tx.ingest(
                    self._roster.end(tx.world, conversation, outcome, disband=_team_is_gone(conversation))
                )

        with scope:
            try:
                await wait_for_exit(pid)
            except OSError as error:
                log.warning("process_unwatchable", pid=pid, error=error.strerror)
                return
            await self._engine.transact(end)
            self._watcher.wake()


def _paths(conversation: Conversation) -> Iterator[Path]:
    yield from (source.path for source in (conversation.config, conversation.tasks) if source)
    if conversation.teammates and conversation.transcript:  # Then the status file no longer shows its turns.
        yield conversation.transcript


def _process_of(conversation: Conversation) -> int | None:
    if status := conversation.status:
        return status.pid if processes.is_visible(status.pid_domain) else None
    return conversation.pid if _visible_pane(conversation) else None


def _visible_pane(conversation: Conversation) -> Seat | None:
    """Its seat, if it is a teammate in a pane whose process can be seen from here, as its lead's can."""
    team, name = conversation.team, conversation.pane_teammate
    if not (team and name and conversation.config and conversation.config.value):
        return None
    lead = conversation.config.value.lead_process
    return Seat(team, name) if lead is None or processes.is_visible(lead.pid_space) else None


def _team_is_gone(conversation: Conversation) -> bool:
    config = conversation.config
    return config is not None and config.value is None and config.problem is None
