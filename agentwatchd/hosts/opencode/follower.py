"""The sessions that are being followed, through whichever links, and their way into the journal."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio
from pydantic import ValidationError

from agentwatchd.core.model.times import FOREVER
from agentwatchd.dispatch.channel import NotSent
from agentwatchd.hosts.opencode import snapshot, v2, wire
from agentwatchd.hosts.opencode.links import Link, PluginLink, Refused, ServerLink
from agentwatchd.hosts.opencode.translate import Mode, Translator
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.adapter import HostContext
from agentwatchd.sessions.recent import Recent
from agentwatchd.sessions.updates import Answer, Report, Sighting, Translate
from agentwatchd.sessions.view import SessionView

MAX_FOLLOWED = 2000
REMEMBERED_EVENTS = 8192  # How far plugin and stream may be apart, and a session still count once.
LINK_ERRORS = (OSError, Refused, NotSent)


@dataclass(slots=True)
class Followed:
    translator: Translator
    links: list[Link]  # To the one process that runs it. Another may list it too, and must not be prompted.
    halted_at: float = float("-inf")

    @property
    def info(self) -> wire.SessionInfo:
        return self.translator.info

    @property
    def path(self) -> str:
        return f"{'/api' if self.translator.second_engine else ''}/session/{self.info.id}"

    @property
    def plugin(self) -> PluginLink | None:
        return next((link for link in self.links if isinstance(link, PluginLink)), None)

    @property
    def link(self) -> Link:
        return self.plugin or self.links[0]


@dataclass(slots=True)
class News:
    followed: Followed
    found: list[seen.Observation] = field(default_factory=list)
    alive: bool = False  # It is journalled even if the journal has never heard of it, or has it as ended.
    was_halted: bool = False  # Already before this news.

    def observations(self, session: SessionView) -> list[seen.Observation]:
        self.was_halted = session.trip is not None
        return self.found


class Follower:
    def __init__(self, context: HostContext) -> None:
        self.context, self._tracker = context, context.tracker
        self.sessions: OrderedDict[str, Followed] = OrderedDict()  # The least lately active first.
        self.plugins: dict[str, PluginLink] = {}
        self.changed = anyio.Event()
        url = context.settings.url
        self._server = url and url.rpartition("@")[2].rstrip("/")
        self._seen: Recent[str, None] = Recent(REMEMBERED_EVENTS)
        self._dropped: list[str] = []

    def is_servers(self, session: SessionView) -> bool:
        """The journal keeps where a session can be read, and so whose it is after a restart."""
        return session.transcript == self._address(session.id)

    def _address(self, session: str) -> str:
        return f"{self._server}/session/{session}/message"

    async def take(self, link: Link, payloads: Iterable[object]) -> list[tuple[News, Answer]]:
        """Returns the sessions that were answered with a halt or a nudge."""
        parsed = [each for each in map(self._parse, payloads) if each]
        for _, event in parsed:
            if event.session not in self.sessions:
                await self._adopt(link, event)
        # Nothing is awaited from here until the write is queued, so two links cannot reorder a session.
        now, news = self._tracker.now(), dict[str, News]()
        entered = None
        for event_id, event in parsed:
            if followed := self.sessions.get(event.session):
                its_news = news.setdefault(event.session, News(followed))
                entered = followed if self._translate(link, event_id, event, now, its_news) else entered
        if entered:
            self._leave_others(entered)
        self.changed.set()
        self.changed = anyio.Event()
        worth = {session: each for session, each in news.items() if each.found or each.alive}
        dropped, self._dropped = self._dropped, []
        if not (worth or dropped):
            return []
        reports = {
            name: self._report(each.followed, each.observations, each.alive) for name, each in worth.items()
        }
        # Those that were left end first, so that a new session finds their member free.
        last_news = [reports.pop(session) for session in dropped if session in reports]
        ends = [self._unless_followed(session, seen.Ended()) for session in dropped]
        updates = [*last_news, *ends, *reports.values()]
        answers = await self._tracker.apply(updates, next(iter(worth), None), strict=False)
        return [(worth[session], answer) for session, answer in answers.items() if session in worth]

    def _parse(self, payload: object) -> tuple[str, wire.Event] | None:
        with suppress(ValidationError):
            frame = wire.Frame.model_validate(payload)
            if shape := wire.EVENTS.get(frame.type) or v2.EVENTS.get(frame.type):
                event = shape.model_validate(frame.properties)
                self.context.count_unknown_fields(frame.properties)
                return frame.id, event
            if frame.type.startswith(wire.IGNORED):
                return None
        self.context.skipped += 1
        return None

    async def _adopt(self, link: Link, event: wire.Event) -> None:
        """Only a new session, or work in an old one, is a reason to follow it."""
        match event:
            case wire.SessionCreated():
                self._follow(link, event.info)
            case (
                wire.MessageUpdated(info=wire.Message(role="user"))
                | wire.StatusChanged(status=wire.Status(type="busy" | "retry"))
                | v2.Prompted()
                | v2.StepStarted()
            ):
                path = f"/session/{event.session}"
                with suppress(Refused):
                    info = await link.get(snapshot.SESSION, path)
                    todos = None if info.parent else await link.get(snapshot.TODOS, f"{path}/todo")
                    if info.id not in self.sessions and (followed := self._follow(link, info)):
                        followed.translator.old_todos = todos

    def _follow(self, link: Link, info: wire.SessionInfo) -> Followed | None:
        if not (isinstance(link, ServerLink) or link.origin.run or self.context.covers(info.directory)):
            return None
        if len(self.sessions) >= MAX_FOLLOWED:
            idle = (name for name, each in self.sessions.items() if not each.translator.busy)
            self._dropped.append(oldest := next(idle, next(iter(self.sessions))))
            del self.sessions[oldest]
        followed = self.sessions[info.id] = Followed(Translator(info), [link])
        followed.translator.mode = self._mode(followed)
        return followed

    def _mode(self, followed: Followed) -> Mode:
        if followed.plugin:
            return followed.plugin.mode
        # The stream of `opencode --port` can be a moment ahead of its plugin.
        there = (each for each in self.plugins.values() if each.greeting.directory == followed.info.directory)
        return "terminal" if {each.mode for each in there} == {"terminal"} else "server"

    def _translate(self, link: Link, event_id: str, event: wire.Event, now: float, news: News) -> bool:
        """Returns whether a person at a terminal has turned to this session."""
        followed, repeated = news.followed, self._is_repeat(event_id)
        if link not in followed.links:
            if repeated:
                followed.links.append(link)
                news.alive |= followed.translator.busy
            elif isinstance(event, wire.MessageUpdated | wire.StatusChanged | v2.Event) and not _is_idle(
                event
            ):
                followed.links = [link]  # Another process has taken the session up.
            elif not isinstance(event, wire.SessionDeleted | wire.SessionUpdated):
                return False
            followed.translator.mode = self._mode(followed)
        if repeated:
            return False
        name = followed.info.name
        events = followed.translator.feed(event, wire.time_of(event_id, now))
        news.alive |= followed.info.name != name
        news.found += events
        news.alive |= isinstance(event, wire.SessionCreated) or bool(events and followed.translator.busy)
        if any(isinstance(each, seen.Ended) for each in events):
            del self.sessions[event.session]
        else:
            self.sessions.move_to_end(event.session)
        typed = any(isinstance(each, seen.Prompt) and each.sender == "person" for each in events)
        return typed or (isinstance(event, wire.SessionCreated) and followed.translator.is_typed_in)

    def _leave_others(self, typed_in: Followed) -> None:
        """A terminal shows one session. One that was left, as by `/new`, would work unseen if nudged."""
        there = [each for each in self.sessions.values() if each.plugin and each.plugin is typed_in.plugin]
        working = {each.info.parent or each.info.id for each in there if each.translator.busy}
        for each in there:
            if each is not typed_in and not each.info.parent and each.info.id not in working:
                del self.sessions[each.info.id]
                self._dropped.append(each.info.id)

    async def leave(self, session: str) -> None:
        """End one that is off the screen, unless it has begun to work meanwhile. A later turn revives it."""
        if (followed := self.sessions.get(session)) and not followed.translator.busy:
            del self.sessions[session]
            await self.tell_unfollowed([session], seen.Ended())

    def _is_repeat(self, event_id: str) -> bool:
        if event_id in self._seen:
            return True
        if event_id:
            self._seen[event_id] = None
        return False

    async def catch_up(self, link: Link, directories: dict[str, str]) -> None:
        """Read these sessions, which that link's process owns. Their ids sort newest first."""
        for session in sorted(directories, reverse=True):
            try:
                found = await snapshot.take_snapshot(link, session, directories[session])
            except Refused as refusal:
                if refusal.status in (401, 403):
                    raise
                await self.tell_unfollowed(
                    [session], seen.Ended("closed" if refusal.status == 404 else "lost")
                )
                continue
            if followed := self.sessions.get(session):  # Another link has kept it up to date.
                if link not in followed.links and type(link) is not type(followed.link):
                    followed.links.append(link)
            elif found.info.archived:
                await self.tell_unfollowed([session], seen.Ended())
            elif found.info.parent and found.status.type == "idle" and not self._tracker.session(session):
                continue  # A subagent that came and went unseen.
            elif followed := self._follow(link, found.info):
                turn = snapshot.replay(found, followed.translator, self._tracker.now())
                report = self._report(followed, partial(snapshot.missed, found, turn), alive=True)
                await self._tracker.apply([report], session, strict=False)

    def _report(self, followed: Followed, translate: Translate, alive: bool) -> Report:
        def observations(session: SessionView) -> Iterator[seen.Observation]:
            yield from [seen.Alive()] * alive
            yield seen.Feed(up=True)
            yield from translate(session)

        info, link = followed.info, followed.link
        on_server = any(isinstance(each, ServerLink) for each in followed.links)
        sighting = Sighting(
            info.id,
            parent=info.parent,
            cwd=info.directory,
            transcript=self._address(info.id) if on_server else f"opencode export {info.id}",
            headless=link.mode == "headless",
            run=link.origin.run,
            title=info.name,
            pane=link.origin.pane,
            wakeable=link.mode != "headless" or link.origin.run is not None,
            wanted=link.origin.wanted,
        )
        # A run's plugin asks for its nudge afterwards, so no reply can be late.
        return Report(sighting if alive else info.id, observations, reply_by=FOREVER)

    def release(self, link: Link, *, process_ended: bool = False) -> list[str]:
        """Returns the sessions that no link leads to any more."""
        orphans = []
        for session, followed in self.sessions.items():
            if followed.links == [link] or (process_ended and link in followed.links):
                orphans.append(session)
            elif link in followed.links:
                followed.links.remove(link)
        for session in orphans:
            del self.sessions[session]
        return orphans

    async def tell_unfollowed(self, sessions: Iterable[str], observation: seen.Observation) -> None:
        await self._tracker.insist([self._unless_followed(session, observation) for session in sessions])

    def _unless_followed(self, session: str, observation: seen.Observation) -> Report:
        """A link may have come back for it by the time that this is journalled."""
        return Report(session, lambda _: () if session in self.sessions else [observation])


def _is_idle(event: wire.Event) -> bool:
    return isinstance(event, wire.StatusChanged) and event.status.type == "idle"
