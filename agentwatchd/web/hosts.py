"""What hosts, their plugins and `connect` call."""

from collections.abc import AsyncGenerator

import anyio
from pydantic import BaseModel, Field
from pydantic_core import from_json, to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentwatchd.core.model.names import Name
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.dispatch.stream import Ack, Interest, Subscriber
from agentwatchd.errors import NotFound
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.sessions.adapter import Json
from agentwatchd.sessions.origin import HookOrigin
from agentwatchd.web.http import MIB, Endpoint, EventStream, Refusal, json_reply, parse, read_payload

HOOK_LIMIT = 32 * MIB  # Hook payloads carry whole files.


class DeliveriesQuery(BaseModel):
    team: Name | None = None
    member: Name | None = None
    session: list[Name] = []
    idempotent: bool = Field(False, description="The subscriber drops repeated ids, so resending is safe")
    host: str | None = Field(None, description="Only for a host's own plugin")
    client: Name | None = None


def _known(name: str) -> str:
    if name not in HOSTS:
        raise NotFound(f"no such host; there are {', '.join(HOSTS)}")
    return name


async def post_hook(daemon: Daemon, request: Request) -> Response:
    """A host's own hook payload in, that host's own hook reply out."""
    name, body = _known(request.path_params["host"]), await read_payload(request, HOOK_LIMIT)
    origin = HookOrigin.of(request.headers, request.is_disconnected)
    if daemon.hosts.is_refused(name) and not origin.run:
        return json_reply({})
    try:
        payload = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(422, f"the body is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise Refusal(422, "the body must be a JSON object")
    return json_reply(await daemon.hosts.adapter(name).hook(payload, origin))


async def get_deliveries(daemon: Daemon, request: Request) -> ASGIApp:
    """Nudges and halts as server-sent events, for the team, member or sessions named. Acknowledge each."""
    asked = request.query_params
    query = parse(DeliveriesQuery, {**asked, "session": asked.getlist("session")})
    if not (query.team or query.session or query.host):
        raise Refusal(422, "team: name a team, or at least one session", {"field": "team"})
    if query.host and daemon.hosts.is_refused(_known(query.host)):
        raise Refusal(409, f"{query.host} was disconnected")
    interest = Interest(sessions=frozenset(query.session), **query.model_dump(exclude={"session"}))

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        with daemon.subscribers.join(interest) as subscriber:

            async def attend() -> None:
                await (daemon.hosts.attend(query.host, subscriber) if query.host else anyio.sleep_forever())

            await EventStream(daemon, _frames(subscriber), attend)(scope, receive, send)

    return stream


async def _frames(subscriber: Subscriber) -> AsyncGenerator[str]:
    async for frame in subscriber.frames:
        yield f"event: {frame['type']}\ndata: {to_json(frame).decode()}\n\n"


async def post_ack(daemon: Daemon, request: Request) -> Response:
    """Say what became of a delivery. An empty body means delivered."""
    ack = parse(Ack, await read_payload(request, HOOK_LIMIT))
    if not daemon.subscribers.acknowledge(request.path_params["id"], ack):
        raise NotFound("no delivery with that id is waiting for an acknowledgement")
    return json_reply({})


async def get_hosts(daemon: Daemon, _request: Request) -> Response:
    """Which hosts are connected, and how their adapters are doing."""
    return json_reply(
        {"hosts": daemon.hosts.describe(), "limits_reached": list(daemon.engine.memory.limits_reached)}
    )


async def reload_hosts(daemon: Daemon, request: Request) -> Response:
    """Take up what `connect` or `disconnect` has changed."""
    await daemon.hosts.reload()
    return await get_hosts(daemon, request)


ENDPOINTS = [
    Endpoint("POST", "/v1/hooks/{host}", "host", post_hook, body=Json, reply=Json),
    Endpoint("GET", "/v1/deliveries", "host", get_deliveries, query=DeliveriesQuery),
    Endpoint("POST", "/v1/deliveries/{id}/ack", "host", post_ack, body=Ack),
    Endpoint("GET", "/v1/hosts", "operator", get_hosts),
    Endpoint("POST", "/v1/hosts/reload", "operator", reload_hosts),
]
