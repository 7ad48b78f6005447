"""Nudging and halting one session."""

from contextlib import suppress

import anyio
from pydantic import TypeAdapter

from agentwatchd.core.model.decisions import Warn
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.dispatch.channel import Channel, HaltOrder, HostBusy, NotSent, Prompt
from agentwatchd.hosts.opencode import wire
from agentwatchd.hosts.opencode.follower import LINK_ERRORS, Followed, Follower
from agentwatchd.hosts.opencode.links import Link, Refused
from agentwatchd.hosts.opencode.snapshot import SESSION, STATUSES, V2_ACTIVE
from agentwatchd.sessions.adapter import Json

MCP_PATIENCE = 10.0
CONFIRMATION_PAUSES = (0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 4)
_ANYTHING = TypeAdapter(Json)
_MCP_SERVERS = TypeAdapter(dict[str, Json])
# How the output looks and what is approved: a continued `opencode run` must behave like the first.
_RUN_SWITCHES = ("--thinking", "--auto", "--yolo", "--dangerously-skip-permissions", "--print-logs")
_RUN_OPTIONS = ("--format", "--log-level")


class SessionChannel(Channel):
    def __init__(self, follower: Follower, session: str) -> None:
        self._follower, self._session = follower, session

    @property
    def _followed(self) -> Followed:
        if followed := self._follower.sessions.get(self._session):
            return followed
        raise NotSent("the OpenCode process of this session is not connected")

    def _message_id(self, prompt: Prompt) -> str:
        return wire.message_id(self._session, prompt.id, prompt.at)

    async def look_up(self, prompt: Prompt) -> bool:
        followed = self._followed
        path = f"{followed.path}/message/{self._message_id(prompt)}"
        try:
            await followed.link.get(_ANYTHING, path, directory=followed.info.directory)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return False
        return True

    async def prepare(self, prompt: Prompt) -> None:
        link, directory = self._followed.link, self._followed.info.directory
        await connect_mcp(link, directory)
        self._info = await link.get(SESSION, f"/session/{self._session}", directory=directory)
        status = (await link.get(STATUSES, "/session/status", directory=directory)).get(self._session)
        if (status and status.type != "idle") or self._info.undone:
            raise HostBusy
        if (
            self._followed.translator.second_engine
            and self._session in (await link.get(V2_ACTIVE, "/api/session/active")).data
        ):
            raise HostBusy
        plugin = self._followed.plugin
        if plugin and prompt.reason != "manual_retry" and await plugin.shown() not in (None, self._session):
            await self._follower.leave(self._session)
            raise HostBusy

    async def send(self, prompt: Prompt) -> None:
        try:
            await _say(self._followed, self._info, self._message_id(prompt), prompt.text)
        except Refused as refusal:
            if 400 <= refusal.status < 500:
                raise NotSent(str(refusal)) from None
            raise
        for pause in CONFIRMATION_PAUSES:  # OpenCode says yes before it tries to store the message.
            await anyio.sleep(pause)
            with suppress(*LINK_ERRORS):
                if await self.look_up(prompt):
                    return
        raise TimeoutError

    async def halt(self, order: HaltOrder) -> None:
        await stop(self._followed)


async def stop(followed: Followed) -> None:
    """An abort alone sets off any plugin that prompts on idle, so prompts are guarded first."""
    followed.halted_at, session = anyio.current_time(), followed.info.id
    if plugin := followed.plugin:
        await plugin.tell("guard", sessions=[session])
    action = "interrupt" if followed.translator.second_engine else "abort"
    await followed.link.post(f"{followed.path}/{action}", directory=followed.info.directory)


async def warn(followed: Followed, warning: Warn) -> None:
    """The next step reads it. If the turn has ended meanwhile, it starts none."""
    message = wire.message_id(warning.session, "warning", warning.at)
    info = followed.info.model_copy(update={"agent": followed.translator.agent or followed.info.agent})
    await _say(followed, info, message, warning.text, noReply=True)


async def _say(
    followed: Followed, info: wire.SessionInfo, message: str, text: str, **options: object
) -> None:
    if followed.translator.second_engine:
        await followed.link.post(f"{followed.path}/prompt", {"id": message, "prompt": {"text": text}})
        return
    body: Json = {
        "messageID": message,
        "parts": [{"id": message.replace("msg", "prt", 1), "type": "text", "text": text}],
        # What is left out is reset for good: a plan session would become a build session.
        "agent": info.agent,
        "model": info.model and {"providerID": info.provider, "modelID": info.model},
        "variant": info.variant,
        "system": followed.translator.instructions,
        **options,
    }
    given = {key: value for key, value in body.items() if value}
    await followed.link.post(f"{followed.path}/prompt_async", given, directory=info.directory)


async def connect_mcp(link: Link, directory: str, *, even_if_disabled: bool = False) -> None:
    """OpenCode never retries one that failed. A nudge is of use even if this fails too."""
    with anyio.move_on_after(MCP_PATIENCE), suppress(Refused):
        ours = (await link.get(_MCP_SERVERS, "/mcp", directory=directory)).get(SERVER_NAME)
        status = ours and ours.get("status")
        if status == "failed" or (status == "disabled" and even_if_disabled):
            await link.post(f"/mcp/{SERVER_NAME}/connect", directory=directory)


def continuation(info: wire.SessionInfo, argv: list[str]) -> list[str]:
    """The arguments of an `opencode run` that takes the session on as it is, with its prompt on stdin."""
    words = argv[: argv.index("--")] if "--" in argv else argv
    kept = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word in _RUN_OPTIONS:
            kept.append(f"{word}={following}")
        elif word.partition("=")[0] in (*_RUN_SWITCHES, *_RUN_OPTIONS):
            kept.append(f"{word}=false" if following == "false" and "=" not in word else word)
    model = info.model and f"{info.provider}/{info.model}"
    own = {
        "session": info.id,
        "dir": info.directory,
        "agent": info.agent,
        "model": model,
        "variant": info.variant,
    }
    return ["run", *kept, *(f"--{name}={value}" for name, value in own.items() if value)]
