"""One loaded thread of the app-server: followed while it works, and let go while it rests.

A subscription keeps a thread loaded, and Codex tells nobody when a terminal closes. So we subscribe only
for the length of a turn, and an abandoned thread is unloaded as if we were not there.
"""

import math
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import anyio
from pydantic import ValidationError

from agentwatchd.core.limits import OverLimit
from agentwatchd.core.model.decisions import Halt, Warn
from agentwatchd.hosts.codex.clients import connections
from agentwatchd.hosts.codex.notifications import Translator
from agentwatchd.hosts.codex.rollout import Rollout
from agentwatchd.hosts.codex.rpc import Gone, Refused, Rpc
from agentwatchd.hosts.codex.spend import Meter, totals_at
from agentwatchd.hosts.codex.wire import (
    GoalNews,
    Notification,
    Settings,
    Status,
    ThreadInfo,
    ThreadRead,
    TokenUsage,
    Turn,
    Turns,
)
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext
from agentwatchd.sessions.updates import Report, Sighting
from agentwatchd.sessions.view import SessionView

MAX_BACKLOG = 20_000
LINGER = 1.0  # For a turn's first item to show, and for the next turn of a goal to follow the last.
SUBSCRIBE_PAUSES = (0.02, 0.05, 0.1, 0.3, 1.0)  # A first turn cannot be joined until it is on disk.


class Owner(Protocol):
    """What a thread needs of the connection that it was found on."""

    context: HostContext
    socket: Path
    rpc: Rpc
    threads: dict[str, "Thread"]

    def doubt_threads(self, but: "Thread") -> None: ...
    def resets_at(self) -> float | None: ...
    async def halt(self, thread: "Thread") -> None: ...


class Thread:
    def __init__(self, server: Owner, thread_id: str, loaded_after: float) -> None:
        self.id = thread_id
        self.parent: str | None = None
        self.active = False
        self.shown_at = anyio.current_time()  # When we first saw it, or last saw it begin to work.
        self.clients: frozenset[bytes] = frozenset()  # The server's connections then, or at the last look.
        self.maybe_left_at: float | None = None  # The last sign since then that its terminal has left it.
        self.released_at = math.inf  # Since when we have not kept it loaded. We join a subagent unasked.
        self.translator: Translator | None = None  # None for a thread that is not supervised.
        self.ready = anyio.Event()  # The journal has caught up with it.
        self.joined = anyio.Event()  # Nothing of the turn that is starting will be missed from here on.
        self.closed, self.done = anyio.Event(), anyio.Event()
        self._server, self._rpc, self._context = server, server.rpc, server.context
        self._sighting = Sighting(thread_id)
        self._loaded_after = loaded_after  # By Codex's clock.
        self._renamed = False
        self._inbox: deque[Notification | Turn] = deque()
        self._news = anyio.Event()
        self._subscribed = False
        self._tidy_at = math.inf

    def post(self, news: Notification | Turn) -> None:
        if len(self._inbox) >= MAX_BACKLOG:
            raise Gone("backlog")  # Attaching anew catches up without it.
        self._inbox.append(news)
        self._news.set()

    def close(self) -> None:
        self.closed.set()
        self._news.set()

    async def read(self) -> ThreadRead:
        return ThreadRead.model_validate(await self._rpc.call("thread/read", threadId=self.id))

    async def latest_turns(self, limit: int) -> list[Turn]:
        """Newest first, each with its prompt and its last message. Refused before the first turn."""
        return Turns.model_validate(
            await self._rpc.call("thread/turns/list", threadId=self.id, limit=limit)
        ).data

    async def is_planning(self) -> bool:
        """A change of mode is told to subscribers alone, so at rest it is read from the rollout."""
        if planning := Rollout.read(self._sighting.transcript).planning():
            await self._context.tracker.tell([self.id], seen.Mode(planning=True))
        return bool(planning)

    async def follow(self) -> None:
        """Until the thread is unloaded."""
        try:
            await self._adopt((await self.read()).thread)
        except (Refused, ValidationError, OverLimit):
            self.close()  # The next news of it is another chance.
        self.ready.set()
        while self._inbox or not self.closed.is_set():
            if not self._inbox:
                await self._wait_for_news()
            await self._digest_news()
            if self._tidy_at <= anyio.current_time():
                await self._tidy()
        if self.translator:
            await self._context.tracker.tell([self.id], seen.Ended())

    async def _adopt(self, info: ThreadInfo) -> None:
        self.parent, self.active = info.parent_thread_id, info.status.type == "active"
        if info.status.type == "notLoaded":
            self.close()
            return
        if not (info.ephemeral or self.parent):  # /new and /resume leave a thread, and keep the connection.
            self._server.doubt_threads(but=self)
        if info.ephemeral or not await self._is_in_scope(info):
            return
        # Each later change is in the queue, so this goes in front.
        self._inbox.appendleft(Notification(method="thread/status/changed", params={"status": info.status}))
        self.translator = await self._introduce(info)
        if self.active:
            await self._subscribe()
        self.clients = await connections(self._server.socket)
        await self._digest_news()

    async def _is_in_scope(self, info: ThreadInfo) -> bool:
        if self.parent is None:
            return self._context.covers(info.cwd)
        if parent := self._server.threads.get(self.parent):
            with anyio.move_on_after(30):
                await parent.ready.wait()
        return bool(parent and parent.translator)

    async def _introduce(self, info: ThreadInfo) -> Translator:
        """Journals the thread. The translator that it returns has caught up with it, if it is at rest."""
        tracker, rollout = self._context.tracker, Rollout.read(info.path)
        latest, goal = None, GoalNews()
        with suppress(Refused, ValidationError):
            latest = next(iter(await self.latest_turns(1)), None)
        with suppress(Refused, ValidationError):
            goal = GoalNews.model_validate(await self._rpc.call("thread/goal/get", threadId=self.id))
        known = tracker.session(self.id)
        at_rest = not self.active and len(self._inbox) == 1  # Nothing has happened since it was read.
        meter = Meter(info.model or "", totals_at(known.usage_cursor if known else None))
        totals = rollout.tokens() if at_rest else None
        unseen = meter.count(TokenUsage(total=totals), None) if totals else None
        translator = Translator(self._server.resets_at, meter)
        self._sighting = Sighting(
            self.id, self.parent, info.cwd, info.path, headless=False, title=info.title, wakeable=True
        )
        updates = []
        if latest and self._was_reopened_after(latest, known):
            translator.pass_over(latest)
            updates = [Report(self.id, [seen.Vanished()])]
            start: seen.Observation = seen.Started(resumed=True)
        else:
            start = seen.Started() if known and known.process else seen.Alive()
            if known and not known.ended:
                translator.resume_from(known)
            if latest and at_rest and latest.status != "inProgress":
                translator.recall(latest)
            elif latest and not self.active:
                self.post(latest)
        translator.recall_goal(goal, latest, known)
        found = [start, seen.Mode(planning=rollout.planning()), *translator.take(), *filter(None, [unseen])]
        await tracker.apply([*updates, Report(self._sighting, found)], self.id)
        return translator

    def _was_reopened_after(self, turn: Turn, known: SessionView | None) -> bool:
        if self.active or self.parent or turn.status == "inProgress":
            return False
        if known and known.ended and (turn.started_at or math.inf) < known.ended_at:
            return True
        ended_at = turn.completed_at or turn.started_at or math.inf
        return ended_at + 1 < self._loaded_after  # Its times are whole seconds.

    async def _wait_for_news(self) -> None:
        turn = self.translator
        if turn and turn.running:
            untidy = not (self.active and turn.announced)
        else:
            untidy = self.released_at == math.inf and not self.active
        # A deadline, since a command that was left running may never fall silent.
        self._tidy_at = min(self._tidy_at, anyio.current_time() + LINGER) if untidy else math.inf
        self._news = anyio.Event()
        with anyio.move_on_at(self._tidy_at):
            await self._news.wait()

    async def _tidy(self) -> None:
        """Stop waiting for a turn's prompt, for its end, or for the next turn."""
        turn, self._tidy_at = self.translator, math.inf
        if turn and turn.running:
            if not self.active:
                await self._recall()
                await self._digest_news()
            (turn.announce if self.active else turn.abandon)()
            await self._digest_news()
        elif not self.active:
            with suppress(Refused):
                await self._rpc.call("thread/unsubscribe", threadId=self.id)
            self._subscribed, self.joined, self.released_at = False, anyio.Event(), anyio.current_time()

    async def _digest_news(self) -> None:
        woke = False
        while self._inbox:
            news = self._inbox.popleft()
            try:
                woke |= self._translate(news)
            except ValidationError:
                self._context.skipped += 1
        if self.translator is None:
            return
        if woke and not self._subscribed:
            self.maybe_left_at = None
            await self._subscribe()
            self.shown_at, self.clients = anyio.current_time(), await connections(self._server.socket)
        found = self.translator.take()
        if self._renamed:
            self._renamed = False
            with suppress(Refused, ValidationError):
                self._sighting = replace(self._sighting, title=(await self.read()).thread.title)
                found.insert(0, seen.Alive())
        if not found:
            return
        answer = (await self._context.tracker.apply([Report(self._sighting, found)], self.id)).get(self.id)
        if isinstance(answer, Halt) and self.active and self.translator.running:
            await self._server.halt(self)  # Nothing at the host keeps a new turn from starting.
        elif isinstance(answer, Warn) and (turn_id := self.translator.turn_id):
            text = [{"type": "text", "text": answer.text}]
            with suppress(Refused):  # The turn is over, and so is the loop.
                await self._rpc.call("turn/steer", threadId=self.id, expectedTurnId=turn_id, input=text)

    def _translate(self, news: Notification | Turn) -> bool:
        """Returns whether it says that the thread is working."""
        if isinstance(news, Turn):
            # The list can lag behind the status, and an end that is real will be told anyway.
            if self.translator and (news.status == "inProgress" or not self.active):
                self.translator.recall(news)
            return False
        if news.method == "thread/name/updated":
            self._renamed = True
            return False
        is_status = news.method == "thread/status/changed"
        if is_status:
            self.active = Status.model_validate(news.params.get("status")).type == "active"
            self._tidy_at = math.inf
            self.released_at = math.inf if self.active else self.released_at
        if self.translator and not self.translator.feed(news):
            self._context.skipped += 1
        return is_status and self.active

    async def _subscribe(self) -> None:
        for pause in SUBSCRIBE_PAUSES:
            if self._subscribed or self.closed.is_set():  # Resuming an unloaded thread would load it.
                break
            try:
                settings = await self._rpc.call("thread/resume", threadId=self.id, excludeTurns=True)
            except Refused:
                await anyio.sleep(pause)
                continue
            self._subscribed = True
            if self.translator:
                with suppress(ValidationError):
                    self.translator.settings(Settings.model_validate(settings))
        self.joined.set()
        await self._recall()

    async def _recall(self) -> None:
        """The answer takes its place in the queue, behind the notifications that came before it."""
        with suppress(Refused, ValidationError):
            for turn in await self.latest_turns(1):
                self.post(turn)
