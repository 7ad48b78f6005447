"""One member's session, as its host reports it."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from types import TracebackType
from typing import Any, Self
from urllib.parse import quote

import anyio
from pydantic import BaseModel

from agentwatchd.client.link import Halted, Link
from agentwatchd.config import load_settings
from agentwatchd.core.model import events as ev
from agentwatchd.core.model.decisions import AgendaEntry
from agentwatchd.core.model.names import MAX_NAME, name_key
from agentwatchd.sessions.calls import read_call
from agentwatchd.sessions.observations import CallFinished
from agentwatchd.settings import tokens


class Nudge(BaseModel):
    id: str
    reason: str
    text: str  # Give this to the model.
    agenda: list[AgendaEntry]


@dataclass
class Turn:
    """Set these before the turn ends, where they apply."""

    outcome: ev.TurnOutcome = "completed"
    ending: ev.Ending | None = None
    cause: str | None = None  # Of a provider's error. With it, the turn is resumed even with no agenda.
    asked: bool = False
    retry_at: float | None = None
    background: int = 0


@dataclass
class ToolCall:
    result: object = None  # Set it, so that a repeated call can be told from a new one. It is never sent.
    failed: bool = False  # An exception sets it too.
    waits: bool = False  # It is the agent's way to wait, so repeating it is no loop.


class Client:
    def __init__(
        self,
        team: str,
        member: str,
        *,
        session: str | None = None,
        url: str | None = None,
        token: str | None = None,
    ) -> None:
        """Without `url` and `token`, it finds the local daemon as the commands do."""
        settings = None if url and token else load_settings()
        self._url = url or (settings.url if settings else "")
        self._host_token = lambda: token or tokens.host_token(settings or load_settings(), create=False)
        self._operator_token = lambda: (
            token or tokens.operator_token(settings or load_settings(), create=False)
        )
        self._who = ev.SessionStarted(team=team, member=member, session=session or secrets.token_hex(6))
        self._key, self._prefix, self._numbers = secrets.token_bytes(32), secrets.token_hex(6), count()
        self._open_turns = 0

    async def __aenter__(self) -> Self:
        self._link = Link(self._url, self._host_token)
        # Not a task group, which would wrap the host's own exceptions.
        self._sender = asyncio.create_task(self._link.run())
        self._send(ev.SessionStarted)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        crashed = isinstance(error, Exception) and not isinstance(error, Halted)
        if not isinstance(error, Halted):  # A halted session stays on show until a person has seen to it.
            self._send(ev.SessionEnded, outcome="lost" if crashed else "closed")
        with anyio.CancelScope(shield=True):
            await self._link.verdict()
            self._sender.cancel()
            await asyncio.wait([self._sender])
            await self._link.http.aclose()

    @asynccontextmanager
    async def turn(self, origin: ev.Origin | None = None) -> AsyncIterator[Turn]:
        """Raises `Halted` rather than start a turn that the breaker refuses."""
        self._send(ev.TurnStarted, origin=origin)
        await self._obey()
        turn = Turn()
        self._open_turns += 1
        try:
            yield turn
        except BaseException as error:
            if turn.outcome == "completed":
                turn.outcome = "failed" if isinstance(error, Exception) else "interrupted"
            raise
        finally:
            self._open_turns -= 1
            self._send(ev.TurnSettled, **vars(turn))

    async def step(self, *, empty: bool = False) -> None:
        """Call it on every round of the loop; `empty` if the round calls no model. Raises `Halted`."""
        self._send(ev.Step, empty=empty)
        await self._obey()

    @asynccontextmanager
    async def tool(self, name: str, arguments: object = None) -> AsyncIterator[ToolCall]:
        """Only the name, keyed digests and the kind of call leave the process."""
        call, named = ToolCall(), {"call": str(next(self._numbers)), "tool": name[:MAX_NAME]}
        self._send(ev.ToolStarted, **named)
        try:
            yield call
        except Exception as error:
            call.result, call.failed = repr(error), True
            raise
        finally:
            facts = read_call(
                self._key, CallFinished(named["call"], name, arguments, call.result, call.waits, call.failed)
            )
            if call.result is None:  # Nothing says that it was the same as another.
                facts = facts._replace(digest=None, failure=None)
            self._send(ev.ToolFinished, **facts._asdict(), **named)

    def set_todos(self, todos: Iterable[tuple[str, str]]) -> None:
        """The whole list, as (text, status). Its open entries are the member's agenda."""
        self._send(ev.TodosReplaced, todos=[{"text": text, "status": status} for text, status in todos])

    def report(self, state: ev.ReportState, note: str | None = None) -> None:
        self._send(ev.Report, state=state, note=note)

    async def journal(
        self, *, types: Collection[str] | None = None, after: int | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """The team's new records, or those after that `seq`. Sleeps until there is one.

        It needs the operator token. The member's own records are left out: reacting to them would be a loop.
        """
        if after is None:
            after = (await self._link.keep_trying("/v1/journal?limit=1", self._operator_token))["last_seq"]
        position, who = {"after": after}, self._who
        async for record in self._link.follow("/v1/journal", lambda: position, self._operator_token):
            position["after"] = record["seq"]
            own = name_key(record.get("member") or "") == name_key(who.member)
            wanted = types is None or record["type"] in types
            if wanted and not own and name_key(record["team"]) == name_key(who.team):
                yield record

    async def nudges(self) -> AsyncIterator[Nudge]:
        """Each nudge once. One that arrives during a turn is turned down."""
        who, last_id = self._who, None
        query = {"team": who.team, "member": who.member, "session": who.session, "idempotent": True}
        async for frame in self._link.follow("/v1/deliveries", lambda: query, self._host_token):
            is_new = frame["type"] == "nudge" and frame["id"] != last_id
            busy = is_new and self._open_turns > 0
            ack = b'{"outcome":"busy"}' if busy else b""
            reply = await self._link.post(f"/v1/deliveries/{quote(frame['id'], safe='')}/ack", ack)
            # A refused acknowledgement means that the daemon has stopped waiting, and may have withdrawn it.
            if is_new and not busy and (reply is None or reply.is_success):
                last_id = frame["id"]
                yield Nudge(**frame)

    def _send(self, kind: Any, /, **fields: object) -> None:
        who, event_id = self._who, f"{self._prefix}-{next(self._numbers)}"
        self._link.send(
            kind(team=who.team, member=who.member, session=who.session, id=event_id, at=time.time(), **fields)
        )

    async def _obey(self) -> None:
        if reason := await self._link.verdict():
            raise Halted(reason)
