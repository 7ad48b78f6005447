"""The MCP endpoint. It keeps no sessions, so a restart of the daemon goes unnoticed."""

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from pydantic_core import to_json

from agentwatchd import __version__
from agentwatchd.core.model.traits import SERVER_NAME
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.errors import UserError
from agentwatchd.journal.engine import Unavailable
from agentwatchd.sessions.adapter import McpCall
from agentwatchd.web.http import Refusal, parse
from agentwatchd.web.mcp import board, work_sync
from agentwatchd.web.mcp.tool import Caller, Tool

TOOLS = {tool.name: tool for tool in (*work_sync.TOOLS, *board.TOOLS)}
INSTRUCTIONS = (
    "The supervisor of this session. Report only when a message from it asks you to, or when blocked."
)


# Every model request of a solo session carries these, so they are told in as few bytes as will do.
_LEFT_OUT = ("teamName", "memberName", "taskIds", "leaseTtlMs", "includeFinished", "offset")


def _describe(tool: Tool, brief: bool) -> types.Tool:
    # With these hints Codex asks for no approval.
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
    )
    schema = tool.arguments.model_json_schema()
    if brief:
        fields = ((name, field) for name, field in schema["properties"].items() if name not in _LEFT_OUT)
        bare = {name: {key: field[key] for key in ("type", "enum") if key in field} for name, field in fields}
        for field in bare.values():
            field |= {"items": {"type": "string"}} if field["type"] == "array" else {}
        schema = {"type": "object", "properties": bare, "required": schema.get("required", [])}
    description = tool.brief if brief else tool.description
    return types.Tool(name=tool.name, description=description, input_schema=schema, annotations=hints)


def _has_only_solo_sessions(daemon: Daemon) -> bool:
    """Then every caller's host says who it is, and nobody works off a board."""
    world = daemon.engine.memory.world
    has_teams = (
        daemon.engine.settings.teams or world.shared.bindings or not all(t.solo for t in world.teams.values())
    )
    return not has_teams and (bool(world.teams) or any(map(daemon.hosts.is_connected, daemon.hosts.trackers)))


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


def make_manager(daemon: Daemon) -> StreamableHTTPSessionManager:
    listings = {
        brief: types.ListToolsResult(tools=[_describe(tool, brief) for tool in TOOLS.values()])
        for brief in (False, True)
    }

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return listings[_has_only_solo_sessions(daemon)]

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := TOOLS.get(params.name)) is None:
            return _result(f"No such tool. There are: {', '.join(TOOLS)}", is_error=True)
        given = {name: value for name, value in (params.arguments or {}).items() if value is not None}
        headers = context.request.headers if context.request else {}
        try:
            arguments = parse(tool.arguments, given)
            session = await daemon.hosts.identify(
                McpCall(tool.name, given, dict(context.meta or {}), headers)
            )
            answer = await tool.run(daemon, Caller(session, arguments), arguments)
        except Refusal as refusal:
            return _result(refusal.message, is_error=True)
        except ValidationError as error:
            return _result(error.errors()[0]["msg"], is_error=True)
        except (UserError, Unavailable) as error:
            return _result(str(error), is_error=True)
        result = _result(to_json(answer).decode(), is_error=False)
        result.structured_content = answer
        return result

    server = Server(
        SERVER_NAME,
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)
