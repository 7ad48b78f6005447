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


def _describe(tool: Tool) -> types.Tool:
    # With these hints Codex asks for no approval.
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
    )
    schema = tool.arguments.model_json_schema()
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema, annotations=hints)


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


def make_manager(daemon: Daemon) -> StreamableHTTPSessionManager:
    listing = types.ListToolsResult(tools=[_describe(tool) for tool in TOOLS.values()])

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return listing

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
