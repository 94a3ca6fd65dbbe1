"""The official SDK's server and its stateless transport. Importing it takes most of a second."""

import asyncio
from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from mcp_bridge.tool_call import ToolCall
from mcp_bridge.tools import ADDITIVE, INSTRUCTIONS, TOOLS
from trunkline_core.exchange import Message

SCHEMAS = {name: tool.schema() for name, tool in TOOLS.items()}
LISTING = [
    types.Tool(
        name=name,
        description=tool.description or tool.operation.description,
        input_schema=SCHEMAS[name],
        annotations=types.ToolAnnotations.model_validate(tool.hints or ADDITIVE),
    )
    for name, tool in TOOLS.items()
]
# Replies are always JSON, so what a client says that it accepts, or sends, is no reason to refuse it.
SET_HEADERS = {b"accept": b"application/json, text/event-stream", b"content-type": b"application/json"}


class Answer(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes


async def _list_tools(context: Any, parameters: Any) -> types.ListToolsResult:
    return types.ListToolsResult(tools=LISTING)


async def _call_tool(context: Any, parameters: types.CallToolRequestParams) -> types.CallToolResult:
    call: ToolCall = context.request.scope["call"]
    text, refused = await call.call_tool(parameters.name, parameters.arguments or {}, context.request_id)
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=refused)


server: Server[Any] = Server(
    "trunkline",
    version=settings.VERSION,
    instructions=INSTRUCTIONS,
    get_tool_input_schema=SCHEMAS.get,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
)
server.middleware.clear()  # tracing, which nothing here exports
_manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
_running = asyncio.Event()


async def _keep_running() -> None:
    async with _manager.run():
        _running.set()
        await asyncio.Future()


@cache
def _keeper() -> asyncio.Task[None]:
    """The SDK wants a lifespan, and daphne has none."""
    return asyncio.create_task(_keep_running())


async def answer(call: ToolCall, body: bytes) -> Answer:
    """The SDK's reply, held back until the caller is known."""
    _keeper()
    await _running.wait()
    incoming: list[Message] = [{"type": "http.request", "body": body}]
    outgoing: list[Message] = []

    async def receive() -> Message:
        return incoming.pop() if incoming else await call.exchange.receive()

    async def send(message: Message) -> None:
        outgoing.append(message)

    headers = list({**call.exchange.headers, **SET_HEADERS}.items())
    await _manager.handle_request({**call.exchange.scope, "headers": headers, "call": call}, receive, send)
    start, *parts = outgoing
    kept = [header for header in start["headers"] if header[0] != b"content-length"]
    return Answer(start["status"], kept, b"".join(part.get("body", b"") for part in parts))
