"""The OpenAPI document, made from the endpoints' own descriptions."""

import inspect
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from agentwatchd import __version__
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.hosts.catalog import HOSTS
from agentwatchd.sessions.adapter import Json
from agentwatchd.web import probes
from agentwatchd.web.http import Endpoint, json_reply

JSON, STREAM = "application/json", "text/event-stream"
_TEXT = {"schema": {"type": "string"}}
_SECURITY: dict[str, list[Json]] = {
    "open": [],
    "host": [{"hostToken": []}, {"operatorToken": []}],
    "operator": [{"operatorToken": []}],
}
_ABOUT = (
    "Unknown fields are ignored, names are trimmed, and a value that plainly converts (a number for a text, "
    "0 or 1 for a flag) is taken. A request that fits its schema may still get 422 from a further rule."
)
_TOKENS = {
    "operatorToken": "May do anything. Kept as `operator.token` in the state directory.",
    "hostToken": "May post events other than an operator's, call hooks, take deliveries and use MCP. "
    "Kept as `host.token` in the state directory.",
}
_STATUSES = {
    400: "The body was cut short, came too slowly, or is not a valid MCP request",
    401: "No valid token was sent",
    403: "This needs the operator token",
    404: "Something that the request names does not exist",
    406: "`Accept` does not allow `application/json`",
    409: "The present state rules the request out",
    413: "The body is too large, or holds too many values",
    415: "The body is not `application/json`",
    422: "The request is not valid, or would exceed a limit; nothing was stored",
    429: "Too many of this team's events are waiting; nothing was stored",
    500: "A fault in the daemon; see its log",
    503: "The journal is not available, or the daemon is stopping; nothing was stored",
}
_HEADERS = {401: "WWW-Authenticate", 429: "Retry-After", 503: "Retry-After"}

_LAST_EVENT_ID = {
    "name": "Last-Event-ID",
    "in": "header",
    "description": "Takes the place of `after`",
    "schema": {"type": "integer", "minimum": 0, "exclusiveMaximum": 2**63},
}


class _Particulars(NamedTuple):
    """What a route's description does not tell."""

    refusals: tuple[int, ...] = ()
    gives: tuple[str, ...] = (JSON,)
    also_takes: tuple[str, ...] = ()
    resumes: bool = False


_PARTICULARS = {
    "/v1/events": _Particulars((403, 409, 429, 503), also_takes=("application/x-ndjson",)),
    "/v1/journal": _Particulars(gives=(JSON, STREAM), resumes=True),
    "/v1/hooks/{host}": _Particulars((429, 503)),
    "/v1/deliveries": _Particulars((404, 409), gives=(STREAM,)),
    "/v1/deliveries/{id}/ack": _Particulars(),
    "/v1/hosts": _Particulars(),
    "/v1/teams": _Particulars((404, 503)),
    "/v1/lookup": _Particulars((404, 409, 503)),
    "/v1/report": _Particulars((404, 503)),
    "/v1/history": _Particulars((404, 503)),
    "/v1/actions": _Particulars((404, 409, 503)),
    "/v1/teams/{team}/tasks": _Particulars((409, 503)),
    "/v1/bindings": _Particulars((409, 503)),
    "/v1/alerts": _Particulars(),
    "/v1/alerts/test": _Particulars(),
    "/v1/sign-in-codes": _Particulars(),
    "/healthz": _Particulars(),
    "/metrics": _Particulars(gives=("text/plain",)),
    "/openapi.json": _Particulars(),
}
_USES_THE_JOURNAL = _Particulars((503,))


class Error(TypedDict):
    error: str


class _Schemas(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """A tag has a default for the code's sake, but a sender must give it."""
        inner = field["schema"].get("schema", {})
        is_tag = inner.get("type") == "literal" and len(inner["expected"]) == 1
        return is_tag or super().field_is_required(field, total)

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        described = super().str_schema(schema)
        if described.get("pattern") == r"^[^\p{Cc}]*$":  # A name. Few validators know `\p`; none trims.
            control = r"\u0000-\u001f\u007f-\u009f"
            described["pattern"] = rf"^[^{control}]*[^\s{control}][^{control}]*$"
        return described

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def document(endpoints: Sequence[Endpoint]) -> Json:
    types: list[tuple[tuple[int, str], JsonSchemaMode, Any]] = [((-1, "error"), "serialization", Error)]
    for number, each in enumerate(endpoints):
        types.append(((number, "body"), "validation", each.body or Json))
        types.append(((number, "reply"), "serialization", each.reply or Json))
    found, shared = TypeAdapter.json_schemas(
        [(key, mode, TypeAdapter(kind)) for key, mode, kind in types],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Schemas,
    )
    schemas = {key: schema for (key, _mode), schema in found.items()}
    shared["$defs"]["Error"]["properties"] |= {
        "field": {"type": "string", "description": "The field at fault, as in `todos[2].status`"},
        "position": {"type": "integer", "description": "The event or line at fault, from 1"},
    }
    paths: dict[str, Json] = {"/mcp": {"post": _mcp()}}
    for number, each in enumerate(endpoints):
        operation = _operation(each, schemas[number, "body"], schemas[number, "reply"])
        paths.setdefault(each.path, {})[each.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "agentwatchd", "version": __version__, "description": _ABOUT},
        "paths": dict(sorted(paths.items())),
        "components": {
            "schemas": shared["$defs"],
            "responses": {str(status): _refusal(status) for status in _STATUSES},
            "securitySchemes": {
                name: {"type": "http", "scheme": "bearer", "description": what}
                for name, what in _TOKENS.items()
            },
        },
    }


def _operation(endpoint: Endpoint, body: JsonSchemaValue, reply: JsonSchemaValue) -> Json:
    known = _PARTICULARS.get(endpoint.path, _USES_THE_JOURNAL)
    in_path = re.findall(r"{(\w+)", endpoint.path)
    statuses = {
        500: True,
        401: endpoint.access != "open",
        403: endpoint.access == "operator",
        404: bool(in_path),
        400: bool(endpoint.body),
        413: bool(endpoint.body),
        422: bool(endpoint.body or endpoint.query),
    } | dict.fromkeys(known.refusals, True)
    content = {kind: {"schema": reply} if kind == JSON else _TEXT for kind in known.gives}
    operation: Json = {
        "operationId": endpoint.handler.__name__,
        "summary": (inspect.getdoc(endpoint.handler) or "").partition("\n")[0],
        "security": _SECURITY[endpoint.access],
        "parameters": [
            *map(_path_parameter, in_path),
            *_query_parameters(endpoint.query),
            *([_LAST_EVENT_ID] if known.resumes else []),
        ],
        "responses": {"200": {"description": "Done", "content": content}}
        | _references(*sorted(status for status, possible in statuses.items() if possible)),
    }
    if endpoint.body:
        is_model = inspect.isclass(endpoint.body) and issubclass(endpoint.body, BaseModel)
        operation["requestBody"] = {
            "required": not is_model
            or any(each.is_required() for each in endpoint.body.model_fields.values()),
            "content": {JSON: {"schema": body}, **dict.fromkeys(known.also_takes, _TEXT)},
        }
    return operation


def _path_parameter(name: str) -> Json:
    schema = {"type": "string", **({"enum": list(HOSTS)} if name == "host" else {"minLength": 1})}
    return {"name": name, "in": "path", "required": True, "schema": schema}


def _query_parameters(query: type[BaseModel] | None) -> list[Json]:
    model = query.model_json_schema(schema_generator=_Schemas) if query else {}
    parameters = []
    for name, schema in model.get("properties", {}).items():
        if schema.get("default", "") is None:  # A query has no null: the parameter is left out.
            del schema["default"]
            schema |= schema.pop("anyOf")[0]
        parameters.append(
            {"name": name, "in": "query", "required": name in model.get("required", ()), "schema": schema}
        )
    return parameters


def _references(*statuses: int) -> Json:
    return {str(status): {"$ref": f"#/components/responses/{status}"} for status in statuses}


def _refusal(status: int) -> Json:
    described: Json = {"description": _STATUSES[status]}
    if status != 400:  # Its sender has left.
        described["content"] = {JSON: {"schema": {"$ref": "#/components/schemas/Error"}}}
    if status in _HEADERS:
        described["headers"] = {_HEADERS[status]: {"required": True, **_TEXT}}
    return described


def _mcp() -> Json:
    """The MCP library answers here, in its own forms."""
    message = {"type": "object", "required": ["jsonrpc"], "properties": {"jsonrpc": {"const": "2.0"}}}
    request = {"allOf": [message, {"required": ["method"], "properties": {"method": {"type": "string"}}}]}
    return {
        "operationId": "post_mcp",
        "summary": "The Model Context Protocol over Streamable HTTP, without sessions.",
        "security": _SECURITY["host"],
        "requestBody": {"required": True, "content": {JSON: {"schema": request}}},
        "responses": {
            "200": {"description": "The answer to a request", "content": {JSON: {"schema": message}}},
            "202": {"description": "A notification was taken"},
            **{str(status): {"description": _STATUSES[status]} for status in (400, 404, 406, 413, 415)},
            **_references(401, 500),
        },
    }


def _is_public(endpoint: Endpoint) -> bool:
    """The dashboard's routes serve its own pages, and are no interface."""
    return endpoint.path.startswith("/v1/") or endpoint in probes.ENDPOINTS


def endpoint(others: Sequence[Endpoint]) -> Endpoint:
    """Serves the document of `others` and itself, made when it is first asked for."""

    async def get_openapi(_daemon: Daemon, _request: Request) -> Response:
        """This document."""
        return json_reply(made())

    own = Endpoint("GET", "/openapi.json", "operator", get_openapi)
    endpoints = [*filter(_is_public, others), own]
    made = cache(lambda: document(endpoints))
    return own
