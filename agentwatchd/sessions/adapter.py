"""What an adapter is given, and what it may do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio

from agentwatchd.core.model.decisions import Halt
from agentwatchd.core.model.names import is_within
from agentwatchd.core.present.attention import command_for
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.stream import Subscriber
from agentwatchd.sessions import observations as seen
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.sessions.tracker import Tracker
from agentwatchd.sessions.view import SessionView

Json = dict[str, Any]


@dataclass(frozen=True)
class McpCall:
    tool: str
    arguments: Json
    meta: Json
    headers: Mapping[str, str]


@dataclass
class HostContext:
    tracker: Tracker
    connection: Json | None  # What `connect` recorded; None unless it was run for this host.
    settings: Any = None  # The host's own table.
    known_fields: frozenset[str] = frozenset()
    key: bytes = field(default=b"", repr=False)
    replaying: bool = False  # There are only payloads: no file, socket or process may be consulted.
    skipped: int = 0  # Count here each payload of a kind that the adapter does not know.
    unknown_fields: int = 0

    def covers(self, cwd: str | None) -> bool:
        """False outside the projects of a host that was connected for those alone."""
        projects = (self.connection or {}).get("projects")
        return projects is None or any(is_within(cwd, project) for project in projects)

    def count_unknown_fields(self, payload: Mapping[str, object]) -> None:
        self.unknown_fields += len(payload.keys() - self.known_fields)


class Adapter:
    """A host's adapter overrides what that host offers. It is made anew when the connection changes."""

    def __init__(self, context: HostContext) -> None:
        self.context, self.tracker = context, context.tracker

    async def run(self) -> None:
        """Follow the host's feeds. It is restarted with back-off if it raises."""

    async def hook(self, payload: Json, origin: HookOrigin) -> Json:
        """The host's own payload in, its own reply out. A pydantic `ValidationError` is answered with 422."""
        return {}

    async def attend(self, plugin: Subscriber) -> None:
        """Runs while this host's plugin holds `/v1/deliveries?host=NAME` open; cancelled when it leaves."""
        await anyio.sleep_forever()

    def channel(self, target: Target) -> Channel | None:
        """The way to one of this host's sessions."""
        return None

    def board_channel(self, target: Target) -> Channel | None:
        """The way to a member of a team whose board is this program's, whichever host runs the member."""
        return None

    async def identify(self, call: McpCall) -> str | None:
        """The id of the session that made an MCP call, if it is one of this host's."""
        return None

    def details(self) -> Json:
        """For `doctor` and the metrics.

        An adapter that holds a connection gives `feed_up`, and `feed_failing` if it should be up and is not.
        """
        return {}

    async def process_exited(self, session: SessionView, witnessed: bool) -> None:
        """Its process is gone, and did not say goodbye."""
        await self.tracker.tell([session.id], seen.Ended("lost") if witnessed else seen.Vanished())

    async def watch_processes(self) -> None:
        def ours() -> list[SessionView]:  # `run` ends its own sessions.
            return [each for each in self.tracker.sessions() if not each.run]

        async def on_exit(pid: int, witnessed: bool) -> None:
            for session in ours():
                if session.process and session.process.pid == pid:
                    await self.process_exited(session, witnessed)

        await self.tracker.exits.run([each.process for each in ours() if each.process], on_exit)


def halt_message(halt: Halt) -> str:
    """What the person at the host reads when a step or a prompt is refused."""
    reset = command_for("reset", halt.team, halt.member)
    return f"agentwatchd halted this session ({halt.reason}). To go on now, run: {reset}"
