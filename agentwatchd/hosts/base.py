"""What an adapter is given, and what it must do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio

from agentwatchd.core.model.decisions import Halt
from agentwatchd.core.present.explain import command_for
from agentwatchd.dispatch.channel import Channel, Target
from agentwatchd.dispatch.stream import Subscriber
from agentwatchd.hosts.directory import Directory, is_within
from agentwatchd.journal.engine import Engine
from agentwatchd.sessions.digests import call_digest
from agentwatchd.settings import Settings

Json = dict[str, Any]


@dataclass(frozen=True)
class McpCall:
    tool: str
    arguments: Json
    meta: Json
    headers: Mapping[str, str]


@dataclass
class HostContext:
    engine: Engine
    directory: Directory
    connection: Json | None  # What `connect` recorded; None unless it was run for this host.
    key: bytes = field(repr=False)
    skipped: int = 0  # Count here each payload of a kind that the adapter does not know.
    known_fields: frozenset[str] = frozenset()
    unknown_fields: int = 0

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def covers(self, cwd: str | None) -> bool:
        """False outside the projects of a host that was connected for those alone."""
        projects = (self.connection or {}).get("projects")
        return projects is None or any(is_within(cwd, project) for project in projects)

    def count_unknown_fields(self, payload: Mapping[str, object]) -> None:
        self.unknown_fields += len(payload.keys() - self.known_fields)

    def digest(self, tool: str, tool_input: object, result: object) -> str:
        return call_digest(self.key, tool, tool_input, result)


class Host:
    """An adapter overrides what its host offers. It is made anew when the host's connection changes."""

    def __init__(self, context: HostContext) -> None:
        self.context = context

    async def run(self) -> None:
        """Follow the host's feeds. It is restarted with back-off if it raises."""

    async def hook(self, payload: Json, headers: Mapping[str, str]) -> Json:
        """The host's own payload in, its own reply out. A pydantic `ValidationError` is answered with 422."""
        return {}

    async def attend(self, plugin: Subscriber) -> None:
        """Runs while this host's plugin holds `/v1/deliveries?host=NAME` open; cancelled when it leaves."""
        await anyio.sleep_forever()

    def channel(self, target: Target) -> Channel | None:
        """The way to that session, if it is this adapter's. Every adapter is asked."""
        return None

    async def identify(self, call: McpCall) -> str | None:
        """The id of the session that made an MCP call, if it is one of this host's."""
        return None

    def details(self) -> Json:
        """For `doctor` and the metrics.

        An adapter that holds a connection gives `feed_up`, and `feed_failing` if it should be up and is not.
        """
        return {}


def halt_message(halt: Halt) -> str:
    """What the person at the host reads when a step or a prompt is refused."""
    reset = command_for("reset", halt.team, halt.member)
    return f"agentwatchd halted this session ({halt.reason}). To go on now, run: {reset}"


def ends_on_question(text: str) -> bool:
    """Whether an agent's last words ask something: a question mark ends a sentence of its closing passage."""
    paragraphs = [part for part in text[-2000:].split("```")[-1].strip().split("\n\n") if part.strip()]
    while len(paragraphs) > 1 and _is_list(paragraphs[-1]):  # The options that follow a question.
        paragraphs.pop()
    words = paragraphs[-1].split() if paragraphs else []
    return any(word.rstrip("*_\"')]”’").endswith("?") or "？" in word or "؟" in word for word in words)


def _is_list(paragraph: str) -> bool:
    marker = paragraph.split()[0]
    return "?" not in paragraph and (marker in "-*•" or (marker[-1] in ".)" and len(marker) <= 3))
