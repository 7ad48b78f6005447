"""Delivery by HTTP POST, for members whose host has no adapter."""

from urllib.parse import quote

import httpx2

from agentwatchd.core.model.decisions import Nudge
from agentwatchd.dispatch.channel import Channel, NotSent, Prompt

_PRINTABLE_ASCII = "".join(map(chr, range(0x20, 0x7F)))


def payload(prompt: Prompt) -> dict[str, object]:
    fields = prompt.model_dump(include={"id", "team", "member", "session", "reason", "text"})
    return fields | {"agenda": prompt.agenda if isinstance(prompt, Nudge) else []}


def make_client() -> httpx2.AsyncClient:
    """The pool of workers bounds both connections and time."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=16)
    return httpx2.AsyncClient(timeout=None, limits=limits, trust_env=False)


class Webhook(Channel):
    idempotent = True

    def __init__(self, client: httpx2.AsyncClient, url: str) -> None:
        self._client, self._url = client, url

    async def send(self, prompt: Prompt) -> None:
        headers = {"Idempotency-Key": quote(prompt.id, safe=_PRINTABLE_ASCII)}
        try:
            # Streamed, so that a body of any size is never read.
            async with self._client.stream("POST", self._url, json=payload(prompt), headers=headers) as reply:
                if not reply.is_success:
                    raise NotSent(f"the webhook answered {reply.status_code}")
        except httpx2.ConnectError:
            raise NotSent("the webhook cannot be reached") from None
