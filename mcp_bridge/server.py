"""The official SDK's server and its stateless transport. Importing it takes half a second."""

import asyncio
from functools import lru_cache
from typing import Any

import mcp.types as types  # `from mcp import` would run the whole package, which the server defers
from django.conf import settings
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from mcp_bridge.tool_call import ToolCall
from mcp_bridge.tools import ADDITIVE, INSTRUCTIONS, SCHEMAS, TOOLS
from trunkline_core.http import Message, Outgoing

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


@lru_cache(maxsize=1)
def _transport(loop: asyncio.AbstractEventLoop) -> tuple[asyncio.Future[StreamableHTTPSessionManager], object]:
    """The SDK wants a lifespan, and daphne has none: a task keeps it open for as long as the loop runs."""
    running: asyncio.Future[StreamableHTTPSessionManager] = loop.create_future()

    async def keep_running() -> None:
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            running.set_result(manager)
            await asyncio.Future()

    return running, loop.create_task(keep_running())


async def answer(call: ToolCall, body: bytes) -> Outgoing:
    """The SDK's reply, held back until the caller is known."""
    manager = await asyncio.shield(_transport(asyncio.get_running_loop())[0])
    incoming: list[Message] = [{"type": "http.request", "body": body}]
    outgoing: list[Message] = []

    async def receive() -> Message:
        if incoming:
            return incoming.pop()
        await (call.request.disconnected or asyncio.Future)()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        outgoing.append(message)

    headers = list({**call.request.headers, **SET_HEADERS}.items())
    scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b"", "headers": headers, "call": call}
    await manager.handle_request(scope, receive, send)
    start, *parts = outgoing
    named = {name.decode(): value.decode("latin-1") for name, value in start["headers"]}
    return Outgoing(start["status"], b"".join(part.get("body", b"") for part in parts), named)
