"""Follows each conversation's files. It exists only while Claude Code is connected."""

import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from agentwatchd.hosts.claude import processes
from agentwatchd.hosts.claude.adoption import adopt
from agentwatchd.hosts.claude.agenda import agenda_updates
from agentwatchd.hosts.claude.conversation import Conversation, is_in_process
from agentwatchd.hosts.claude.layout import LEAD, TEAM_NAME, Layout, Status, TeamConfig
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.silences import GRACE, Inference
from agentwatchd.hosts.claude.spending import Spending
from agentwatchd.hosts.claude.tasks import parse_task
from agentwatchd.hosts.claude.transcript import LastRow, TypedPrompt, last_prompt, last_row
from agentwatchd.hosts.claude.waiters import Waiters
from agentwatchd.hosts.claude.ways_in import WaysIn, ways_in
from agentwatchd.sessions.files.reading import JsonFile, JsonFolder
from agentwatchd.sessions.files.transcripts import read_tail
from agentwatchd.sessions.files.watching import Watcher
from agentwatchd.sessions.observations import Exit, Failed
from agentwatchd.sessions.updates import Update
from agentwatchd.sessions.view import Seat, SessionView


class Follower:
    def __init__(self, layout: Layout, roster: Roster, spending: Spending, waiters: Waiters | None) -> None:
        self.layout, self._spending, self._waiters = layout, spending, waiters
        self.ready = anyio.Event()
        self._roster, self._tracker = roster, roster.tracker
        self._statuses = JsonFolder(layout.sessions, Status.model_validate)
        self._watcher = Watcher()
        self._due: dict[Conversation, float] = {}  # When to look at each, though no file changes.

    async def run(self, covers: Callable[[str | None], bool]) -> None:
        seats = {each.process.pid: each.seat for each in self._tracker.sessions() if each.process}
        self._pick_up()
        self.ready.set()
        await self.look(list(self._roster.conversations.values()))
        await self._adopt(covers, seats)
        self._dismiss_waiters()
        with Watcher() as self._watcher:
            while True:
                self._watcher.follow(
                    {self.layout.sessions}.union(*map(_paths, self._roster.conversations.values()))
                )
                wait = min(self._due.values()) - anyio.current_time() if self._due else None
                await self._react(await self._watcher.changes(wait))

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
            if not conversation.may_bypass and processes.was_allowed_to_bypass(conversation.status):
                conversation.may_bypass = True

    def ways_in(self, conversation: Conversation) -> WaysIn:
        if (status := conversation.status) is None:
            return WaysIn()
        if conversation.may_bypass is None and status.prompted_at:
            self._last_prompt(conversation)
        return ways_in(conversation, status, self.layout, self._waiters)

    def _last_prompt(self, conversation: Conversation) -> TypedPrompt | None:
        prompt = last_prompt(conversation.transcript)
        if prompt and prompt.permission_mode:
            conversation.note_mode(prompt.permission_mode)
        return prompt

    def last_row(self, transcript: str | None) -> LastRow | None:
        """With its times on the daemon's clock."""
        last, drift = last_row(read_tail(self.layout.transcript(transcript))), self._drift
        return last and last._replace(at=last.at + drift, escaped_at=last.escaped_at + drift)

    @property
    def _drift(self) -> float:
        """Files have wall time, from which the daemon's clock may be up to two seconds off."""
        return self._tracker.now() - time.time()

    async def look(self, conversations: Iterable[Conversation], touched: Container[Path] = ()) -> None:
        """Journal whatever their files say that the journal does not."""
        async with anyio.create_task_group() as looks:
            for conversation in conversations:
                looks.start_soon(self._look, conversation, touched)

    async def end_after_exit(self, conversation: Conversation) -> None:
        self.read(conversation)
        left_no_file = conversation.status_seen_at is not None and not conversation.pane_teammate
        await self._end(conversation, self._end_of(conversation) or ("closed" if left_no_file else "lost"))
        self._dismiss_waiters()
        self._watcher.wake()

    def is_stale(self, status: Status) -> bool:
        """Its file cannot be read now, so this is only the last good value."""
        file = self._statuses.files.get(str(status.pid))
        return file is not None and file.problem is not None

    def problems(self) -> dict[str, str]:
        found = dict.fromkeys(map(str, self._watcher.unwatchable), "cannot be watched")
        for conversation in self._roster.conversations.values():
            found |= conversation.tasks.problems() if conversation.tasks else {}
            if conversation.config and conversation.config.problem:
                found[str(conversation.config.path)] = conversation.config.problem
        return found | self._statuses.problems()

    async def _look(self, conversation: Conversation, touched: Container[Path]) -> None:
        spent = await self._spending.of(conversation)
        if self._roster.conversations.get(conversation.id) is not conversation:
            return
        before = conversation.status
        self.read(conversation, touched)
        if before and not conversation.status:
            conversation.status_seen_at = anyio.current_time()
        if conversation.status != before:  # A turn's last rows are written a moment after it ends.
            self.look_soon(conversation, GRACE)
        if how := self._end_of(conversation):
            await self._end(conversation, how)
            self._dismiss_waiters()
            return
        talkers = (
            each for each in self._roster.agents_of(conversation) if not (each.parent or each.headless)
        )
        rows = {session.id: self.last_row(session.transcript) for session in talkers}
        conversation.is_limited |= _waits_out_a_limit(conversation, rows.get(conversation.id))
        prompt = self._last_prompt(conversation) if conversation.lacks_prompt else None
        inference = Inference(
            self._roster,
            conversation,
            rows,
            prompt,
            processes.process_of(conversation),
            any(self.ways_in(conversation)),
            self._tracker.now(),
            self._drift,
        )
        # A list is fresh only if it changed after the prompt, so the two are told in their true order.
        list_is_newer = prompt is not None and _tasks_changed_since(conversation, prompt.at)

        def updates() -> Iterator[Update]:
            yield from spent
            yield from inference.missed_prompt() if list_is_newer else ()
            if not (list_is_newer and conversation.lacks_prompt and inference.look_again):
                yield from agenda_updates(self._tracker.session(conversation.id), conversation)
            yield from inference.missed_prompt()
            yield from inference.draw()

        await self._tracker.apply(updates(), strict=False)
        if conversation.has_unread_calls or inference.look_again:
            self.look_soon(conversation, 0 if conversation.has_unread_calls else GRACE)

    async def _end(self, conversation: Conversation, how: Exit) -> None:
        spent = await self._spending.of(conversation, closing=True)
        ends = self._roster.end(conversation, how, disband=_team_is_gone(conversation))
        await self._tracker.insist([*spent, *ends])

    def _end_of(self, conversation: Conversation) -> Exit | None:
        """A program that exits removes its status file and its team. One that crashes leaves them."""
        if conversation.status:
            return "lost" if processes.has_died(conversation.status) else None
        if conversation.pane_teammate:
            unknown = conversation.config and conversation.config.problem
            return None if unknown or conversation.pane_teammate in conversation.teammates else "closed"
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

    def _pick_up(self) -> None:
        for session in self._tracker.sessions():
            if not (session.parent or is_in_process(session)):
                conversation = self._roster.conversations.get(session.id) or self._recall(session)
                self._roster.conversations[session.id] = conversation

    async def _adopt(self, covers: Callable[[str | None], bool], seats: dict[int, Seat]) -> None:
        """`seats` are by process, for a session that followed a `/clear` which nobody heard."""
        self._statuses.refresh()
        for status in self._statuses.values():
            is_new = status.session_id not in self._roster.conversations and not status.headless
            if is_new and status.cwd and covers(status.cwd) and not processes.has_died(status):
                conversation, start = adopt(status, self.layout, seats.get(status.pid))
                self._roster.conversations[conversation.id] = conversation
                self.read(conversation)
                await self._tracker.insist([start])
                self.look_soon(conversation)

    def _dismiss_waiters(self) -> None:
        if self._waiters:
            self._statuses.refresh()
            alive = {str(status.pid) for status in self._statuses.values() if not processes.has_died(status)}
            self._waiters.dismiss(sparing=alive | self._statuses.never_read())

    def _recall(self, session: SessionView) -> Conversation:
        transcript, (team, member) = self.layout.transcript(session.transcript), session.seat
        conversation = Conversation(session.id, prompted_at=session.heard_at, transcript=transcript)
        conversation.pid = session.process.pid if session.process else None
        if TEAM_NAME.fullmatch(team) and not session.solo:
            conversation.pane_teammate = None if member == LEAD else member
            conversation.team = self.layout.team_led_by(session.id) or team
        if not session.run:  # `run` ends its own sessions, whose files may be elsewhere.
            conversation.status_seen_at = anyio.current_time() - GRACE
        return conversation


def _paths(conversation: Conversation) -> Iterator[Path]:
    yield from (source.path for source in (conversation.config, conversation.tasks) if source)
    # The status file shows neither a lead's turns nor the Esc that cancels an automatic continue.
    if (conversation.teammates or conversation.is_limited) and conversation.transcript:
        yield conversation.transcript


def _waits_out_a_limit(conversation: Conversation, last: LastRow | None) -> bool:
    """False for a limit that was hit before a person reopened the session."""
    if not (last and isinstance(last.end, Failed) and conversation.status):
        return False
    opened_at = conversation.started_at or conversation.status.started_at or 0
    return last.at > opened_at and (last.end.error.retry_at or 0) > time.time()


def _tasks_changed_since(conversation: Conversation, moment: float) -> bool:
    with suppress(OSError):
        files = conversation.tasks.files.values() if conversation.tasks else ()
        return any(file.path.stat().st_mtime > moment for file in files)
    return False


def _team_is_gone(conversation: Conversation) -> bool:
    config = conversation.config
    return config is not None and config.value is None and config.problem is None
