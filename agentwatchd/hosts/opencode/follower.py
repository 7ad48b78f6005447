"""The sessions that are being followed, through whichever links, and their way into the journal."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import anyio
import structlog
from pydantic import ValidationError

from agentwatchd.core.limits import OverLimit
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.state import Session
from agentwatchd.core.world import World
from agentwatchd.dispatch.channel import NotSent
from agentwatchd.hosts.base import HostContext
from agentwatchd.hosts.directory import Sighting, Who, sessions_of, who_is
from agentwatchd.hosts.journalled import revised, session_of
from agentwatchd.hosts.opencode import snapshot, wire
from agentwatchd.hosts.opencode.links import Link, PluginLink, Refused, ServerLink
from agentwatchd.hosts.opencode.translate import NOBODY, Mode, Translator
from agentwatchd.journal.transaction import Receipt, Transaction

log = structlog.get_logger()

MAX_FOLLOWED = 2000
REMEMBERED_EVENTS = 8192  # How far plugin and stream may be apart, and a session still count once.
LINK_ERRORS = (OSError, Refused, NotSent)
Ending = Literal["closed", "lost"]


@dataclass(slots=True)
class Followed:
    translator: Translator
    links: list[Link]  # To the one process that runs it. Another may list it too, and must not be prompted.
    halted_at: float = float("-inf")

    @property
    def info(self) -> wire.SessionInfo:
        return self.translator.info

    @property
    def plugin(self) -> PluginLink | None:
        return next((link for link in self.links if isinstance(link, PluginLink)), None)

    @property
    def link(self) -> Link:
        return self.plugin or self.links[0]


@dataclass(slots=True)
class _News:
    followed: Followed
    events: list[ev.MemberEvent] = field(default_factory=list)
    alive: bool = False  # It is journalled even if the journal has never heard of it, or has it as ended.


def _never(_session: Session) -> bool:
    return False


class Outcome(NamedTuple):
    followed: Followed
    receipt: Receipt
    worked: bool


class Follower:
    def __init__(self, context: HostContext) -> None:
        self.context = context
        self.sessions: OrderedDict[str, Followed] = OrderedDict()  # The least lately active first.
        self.plugins: dict[str, PluginLink] = {}
        self.changed = anyio.Event()
        url = context.settings.of_host("opencode").url
        self._server = url and url.rpartition("@")[2].rstrip("/")
        self._seen: OrderedDict[str, None] = OrderedDict()
        self._dropped: list[str] = []

    def is_servers(self, session: Session) -> bool:
        """The journal keeps where a session can be read, and so whose it is after a restart."""
        return session.transcript == self._address(session.id)

    def _address(self, session: str) -> str:
        return f"{self._server}/session/{session}/message"

    async def take(self, link: Link, payloads: Iterable[object]) -> list[Outcome]:
        parsed = [each for each in map(self._parse, payloads) if each]
        for _, event in parsed:
            if event.session not in self.sessions:
                await self._adopt(link, event)
        # Nothing is awaited from here until the write is queued, so two links cannot reorder a session.
        now, news = self.context.engine.clock.now(), dict[str, _News]()
        entered = None
        for event_id, event in parsed:
            if followed := self.sessions.get(event.session):
                its_news = news.setdefault(event.session, _News(followed))
                entered = followed if self._translate(link, event_id, event, now, its_news) else entered
        if entered:
            self._leave_others(entered)
        self.changed.set()
        self.changed = anyio.Event()
        worth = [each for each in news.values() if each.events or each.alive]
        dropped, self._dropped = self._dropped, []

        def write(tx: Transaction) -> list[Outcome]:
            """Those that were left end first, so that a new session finds their member free."""
            outcomes = self._write_all([each for each in worth if each.followed.info.id in dropped], tx)
            if dropped:
                self._end(dropped, "closed", _never, tx)
            return outcomes + self._write_all([n for n in worth if n.followed.info.id not in dropped], tx)

        return await self.context.engine.transact(write) if worth or dropped else []

    def _parse(self, payload: object) -> tuple[str, wire.Event] | None:
        with suppress(ValidationError):
            frame = wire.Frame.model_validate(payload)
            if shape := wire.EVENTS.get(frame.type):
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
        followed = self.sessions[info.id] = Followed(Translator(info, self.context.digest), [link])
        followed.translator.mode = self._mode(followed)
        return followed

    def _mode(self, followed: Followed) -> Mode:
        if followed.plugin:
            return followed.plugin.mode
        # The stream of `opencode --port` can be a moment ahead of its plugin.
        there = (each for each in self.plugins.values() if each.greeting.directory == followed.info.directory)
        return "terminal" if {each.mode for each in there} == {"terminal"} else "server"

    def _translate(self, link: Link, event_id: str, event: wire.Event, now: float, news: _News) -> bool:
        """Returns whether a person at a terminal has turned to this session."""
        followed, repeated = news.followed, self._is_repeat(event_id)
        if link not in followed.links:
            if repeated:
                followed.links.append(link)
                news.alive |= followed.translator.busy
            elif isinstance(event, wire.MessageUpdated | wire.StatusChanged) and not _is_idle(event):
                followed.links = [link]  # Another process has taken the session up.
            elif not isinstance(event, wire.SessionDeleted | wire.SessionUpdated):
                return False
            followed.translator.mode = self._mode(followed)
        if repeated:
            return False
        events = followed.translator.feed(event, wire.time_of(event_id, now))
        news.events += events
        news.alive |= isinstance(event, wire.SessionCreated) or bool(events and followed.translator.busy)
        if any(isinstance(each, ev.SessionEnded) for each in events):
            del self.sessions[event.session]
        else:
            self.sessions.move_to_end(event.session)
        typed = any(isinstance(each, ev.TurnStarted) and each.origin == "person" for each in events)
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
            await self.end([session], "closed")

    def _is_repeat(self, event_id: str) -> bool:
        if event_id in self._seen:
            return True
        if event_id:
            self._seen[event_id] = None
        if len(self._seen) > REMEMBERED_EVENTS:
            self._seen.popitem(last=False)
        return False

    async def catch_up(self, link: Link, directories: dict[str, str]) -> None:
        """Read these sessions, which that link's process owns. Their ids sort newest first."""
        for session in sorted(directories, reverse=True):
            try:
                found = await snapshot.take_snapshot(link, session, directories[session])
            except Refused as refusal:
                if refusal.status in (401, 403):
                    raise
                await self.end([session], "closed" if refusal.status == 404 else "lost")
                continue
            if followed := self.sessions.get(session):  # Another link has kept it up to date.
                if link not in followed.links and type(link) is not type(followed.link):
                    followed.links.append(link)
            elif found.info.archived:
                await self.end([session], "closed")
            elif followed := self._follow(link, found.info):
                turn = snapshot.replay(found, followed.translator, self.context.engine.clock.now())
                await self.context.engine.transact(partial(self._write_missed, followed, found, turn))

    def _write_missed(
        self, followed: Followed, found: snapshot.Snapshot, turn: list[ev.MemberEvent], tx: Transaction
    ) -> None:
        events = snapshot.missed(found, turn, session_of(tx.world, found.info.id))
        self._write_all([_News(followed, list(events), alive=True)], tx)

    def _write_all(self, news: Sequence[_News], tx: Transaction) -> list[Outcome]:
        outcomes = []
        for each in news:
            known = session_of(tx.world, each.followed.info.id)
            if not each.alive and (known is None or known.ended):
                continue
            sighting = self._sighting(each.followed)
            try:
                receipt = self.context.directory.report_in(
                    tx, sighting, partial(_addressed, tx.world, sighting, known, each.events)
                )
            except OverLimit as error:
                log.warning("session_not_followed", session=sighting.session, reason=str(error))
                continue
            worked = any(isinstance(event, ev.Step | ev.TurnStarted) for event in each.events)
            outcomes.append(Outcome(each.followed, receipt, worked))
        return outcomes

    def _sighting(self, followed: Followed) -> Sighting:
        info, link = followed.info, followed.link
        on_server = any(isinstance(each, ServerLink) for each in followed.links)
        return Sighting(
            "opencode",
            info.id,
            parent=info.parent,
            cwd=info.directory,
            transcript=self._address(info.id) if on_server else f"opencode export {info.id}",
            headless=link.mode == "headless",
            run=link.origin.run,
            wanted=link.origin.wanted,
        )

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

    async def go_blind(self, sessions: Collection[str]) -> None:
        def lose(tx: Transaction) -> None:
            members = (tx.world.member_of_session(each) for each in sessions if each not in self.sessions)
            roots = [m for m in members if m and m.root and m.root.id in sessions and m.blind_since is None]
            tx.ingest([ev.FeedLost(team=member.team.name, member=member.name) for member in roots])

        await self.context.engine.transact(lose)

    async def end(
        self,
        sessions: Collection[str],
        outcome: Ending,
        unless: Callable[[Session], bool] = _never,
    ) -> None:
        """End these and their subagents, but none that a link has come back for."""
        if sessions:
            await self.context.engine.transact(partial(self._end, sessions, outcome, unless))

    def _end(
        self, sessions: Collection[str], outcome: Ending, unless: Callable[[Session], bool], tx: Transaction
    ) -> None:
        events: list[ev.Event] = []
        for member, session in sessions_of(tx.world, "opencode"):
            named = session.id in sessions or (session.top in sessions and session.top not in self.sessions)
            if named and session.id not in self.sessions and not unless(session):
                events.append(ev.SessionEnded(**who_is(member, session.id), outcome=outcome))
                if member.root is session and member.blind_since is not None:
                    events.append(ev.FeedRestored(team=member.team.name, member=member.name))
        tx.ingest(events)


def _is_idle(event: wire.Event) -> bool:
    return isinstance(event, wire.StatusChanged) and event.status.type == "idle"


def _addressed(
    world: World, sighting: Sighting, known: Session | None, events: list[ev.MemberEvent], who: Who
) -> list[ev.Event]:
    opening: list[ev.MemberEvent] = []
    whereabouts = {"transcript": sighting.transcript, "headless": sighting.headless, "run": sighting.run}
    moved = known and known.live and any(getattr(known, key) != value for key, value in whereabouts.items())
    if known and (known.ended or moved):
        opening.append(revised(ev.SessionStarted(**NOBODY, host="opencode"), **whereabouts))
    if known and known.ended and known.interrupted:  # A revival lifts the hold, which only a person may.
        opening.append(ev.TurnSettled(**NOBODY, outcome="interrupted"))
    member = world.member(who["team"], who["member"])
    if member and member.blind_since is not None and not sighting.parent:
        opening.append(ev.FeedRestored(**NOBODY))
    addressed: list[ev.Event] = []
    for event in (*opening, *events):
        fields: dict[str, object] = {key: value for key, value in who.items() if hasattr(event, key)}
        if isinstance(event, ev.TurnSettled) and sighting.run and not sighting.parent:
            fields["can_continue"] = True
        addressed.append(revised(event, **fields))  # type: ignore[arg-type]
    return addressed
