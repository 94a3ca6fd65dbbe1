"""POST /mcp."""

import asyncio
import json
from functools import cache
from importlib import import_module
from types import ModuleType

from mcp_bridge.tool_call import ToolCall
from mcp_bridge.waits import cancel_if_asked
from trunkline_core.errors import Refusal
from trunkline_core.exchange import Exchange, parse_object


@cache
def _sdk() -> asyncio.Task[ModuleType]:
    """On first use and off the loop: a server that nobody reaches by MCP saves a second and 30 MB."""
    return asyncio.create_task(asyncio.to_thread(import_module, "mcp_bridge.server"))


async def serve_mcp(exchange: Exchange) -> None:
    if exchange.scope["method"] != "POST":
        refusal = Refusal("METHOD_NOT_ALLOWED", "this MCP server is stateless, and has no stream: use POST")
        return await exchange.refuse(refusal, [(b"allow", b"POST")])
    body, call = await exchange.read_body(), ToolCall(exchange)
    cancel_if_asked(exchange.credentials("bearer"), body)
    if not _sdk.cache_info().currsize:
        await call.require_caller()
    sdk = await _sdk()
    answer = await sdk.answer(call, body)
    if answer.status == 400 and (bare := _set_arguments_aside(call, body)):
        answer = await sdk.answer(call, bare)
    await call.require_caller()
    return await exchange.reply(answer.status, answer.body, answer.headers)


def _set_arguments_aside(call: ToolCall, body: bytes) -> bytes | None:
    """The SDK calls a lone surrogate a parse error. Handed past it, arguments get a refusal that names the field."""
    request = parse_object(body)
    if call.has_run or isinstance(request, Refusal) or not isinstance(parameters := request.get("params"), dict):
        return None
    if not isinstance(parameters.get("arguments"), dict):
        return None
    call.unparsable_arguments = parameters.pop("arguments")
    return json.dumps(request).encode()
