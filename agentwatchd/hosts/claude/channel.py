"""Waking an agent: by its process's socket, by its inbox in the team, or by its waiting hook."""

import json
import os
import stat
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import anyio

from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.core.present.messages import mark_of
from agentwatchd.dispatch.channel import Channel, HostBusy, NotSent, Prompt, Target
from agentwatchd.hosts.claude import waiters
from agentwatchd.hosts.claude.conversation import Conversation
from agentwatchd.hosts.claude.follower import Follower
from agentwatchd.hosts.claude.layout import LEAD
from agentwatchd.hosts.claude.processes import process_of
from agentwatchd.hosts.claude.roster import Roster
from agentwatchd.hosts.claude.transcript import last_row
from agentwatchd.sessions.files.inbox import Inbox
from agentwatchd.sessions.files.transcripts import read_tail
from agentwatchd.sessions.processes import is_suspended

TURN_WAIT = 15.0  # Nothing is written back, so only the turn that follows confirms a message.
Route = Inbox | Callable[[str], Awaitable[None]]


@dataclass
class ClaudeChannel(Channel):
    follower: Follower
    roster: Roster
    target: Target
    _route: Route | None = None

    async def look_up(self, prompt: Prompt) -> bool | None:
        """Never False: a message can be waiting out of sight, as for the user's approval."""
        inbox = self._inbox(await self._conversation())
        in_transcript = mark_of(prompt.id).encode() in self._tail()
        return in_transcript or (inbox and inbox.holds(prompt.id)) or None

    async def prepare(self, prompt: Prompt) -> None:
        conversation = await self._conversation()
        if conversation:
            await self.follower.look([conversation])
        if conversation is None or conversation.id not in self.roster.conversations:
            raise NotSent("session_gone")
        if (process := process_of(conversation)) and is_suspended(process):
            raise HostBusy  # A message would start a turn as its user comes back.
        if conversation.id == self.target.session and not conversation.pane_teammate:
            self._route = self._route_to_main(conversation)
            return
        teammate = conversation.teammates.get(self.target.member)
        if teammate and teammate.is_active:
            raise HostBusy
        self._route = self._inbox(conversation)

    async def send(self, prompt: Prompt) -> None:
        if (route := self._route) is None:
            raise NotSent("no_inbox")
        with self.roster.expecting_turn(self.target.session, by_inbox=isinstance(route, Inbox)) as started:
            if isinstance(route, Inbox):
                await route.append(_row(prompt))
            else:
                await route(prompt.text)
            with anyio.fail_after(TURN_WAIT):
                await started.wait()

    def _route_to_main(self, conversation: Conversation) -> Route | None:
        if (status := conversation.status) is None:
            raise NotSent("no_status_file")
        if self.follower.is_stale(status):
            raise NotSent("status_file_unreadable")
        if status.headless:
            raise NotSent("headless")
        if conversation.lacks_prompt:  # A person has typed, and what came of it is not known yet.
            raise HostBusy
        if not status.at_rest:
            # A lead reads `busy` for as long as a teammate works or has a pane.
            last = last_row(self._tail())
            if status.status != "busy" or not conversation.teammates or (last and not last.end):
                raise HostBusy
        ways = self.follower.ways_in(conversation)
        if ways.socket:
            return partial(_write_to_socket, ways.socket)
        if ways.team_inbox:
            return self._inbox(conversation)
        if ways.waiter:
            return partial(waiters.wake, ways.waiter)
        raise NotSent("cannot_be_woken")

    async def _conversation(self) -> Conversation | None:
        """Its own, or for an in-process teammate its lead's."""
        await self.follower.ready.wait()
        return self.roster.conversations.get(self.target.session) or self.roster.lead_of(self.target.team)

    def _inbox(self, conversation: Conversation | None) -> Inbox | None:
        if conversation is None or conversation.team is None:
            return None
        own_name = conversation.pane_teammate or LEAD
        name = own_name if conversation.id == self.target.session else self.target.member
        path = self.follower.layout.inbox(conversation.team, name)
        return Inbox(path) if path and (name == LEAD or name in conversation.teammates) else None

    def _tail(self) -> bytes:
        session = self.roster.tracker.session(self.target.session)
        return read_tail(self.follower.layout.transcript(session.transcript) if session else None)


def _row(prompt: Prompt) -> dict[str, object]:
    return {
        "from": SERVER_NAME,
        "text": prompt.text,
        "summary": "A reminder from the supervisor",
        "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "read": False,
        "messageId": prompt.id,
    }


async def _write_to_socket(path: Path, text: str) -> None:
    try:
        found = await anyio.Path(path).lstat()
        if not stat.S_ISSOCK(found.st_mode) or os.geteuid() not in (0, found.st_uid):
            raise NotSent("not_our_socket")
        stream = await anyio.connect_unix(path)
    except (OSError, ValueError):
        raise NotSent("socket_unreachable") from None
    async with stream:
        line = json.dumps({"type": "user", "message": {"role": "user", "content": text}})
        await stream.send(f"{line}\n".encode())
