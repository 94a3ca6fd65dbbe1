"""POST /mcp."""

import asyncio
import json
from functools import cache
from importlib import import_module
from types import ModuleType

from mcp_bridge.origins import require_own_origin
from mcp_bridge.plain_calls import answer_if_plain
from mcp_bridge.tool_call import ToolCall
from mcp_bridge.waits import cancel_if_asked
from trunkline_core.errors import Refusal
from trunkline_core.http import JSON_TYPE, Incoming, Outgoing, parse_object


@cache
def _sdk() -> asyncio.Task[ModuleType]:
    """On first use and off the loop: a server that nobody reaches by MCP saves half a second and 30 MB."""
    return asyncio.create_task(asyncio.to_thread(_import_sdk))


def _import_sdk() -> ModuleType:
    """It has hundreds of models and we use a dozen, so each builds its validator when it is first needed."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        return import_module("mcp_bridge.server")
    finally:
        del BaseModel.model_config["defer_build"]


async def answer(request: Incoming) -> Outgoing:
    require_own_origin(request)
    if request.method != "POST":
        refusal = Refusal("METHOD_NOT_ALLOWED", "this MCP server is stateless, and has no stream: use POST")
        return Outgoing.refusing(refusal)._replace(headers={**JSON_TYPE, "allow": "POST"})
    call = ToolCall(request)
    cancel_if_asked(request.credentials("bearer"), request.body)
    reply = await answer_if_plain(call) or await _answer_by_sdk(call, request.body)
    await call.require_caller()
    return reply


async def _answer_by_sdk(call: ToolCall, body: bytes) -> Outgoing:
    if not _sdk.cache_info().currsize:
        await call.require_caller()
    try:
        sdk = await asyncio.shield(_sdk())
    except Exception:
        _sdk.cache_clear()  # it may have lacked only a file descriptor
        raise
    reply: Outgoing = await sdk.answer(call, body)
    if reply.status == 400 and (bare := _set_arguments_aside(call, body)):
        reply = await sdk.answer(call, bare)
    return reply


def _set_arguments_aside(call: ToolCall, body: bytes) -> bytes | None:
    """The SDK calls a lone surrogate a parse error. Handed past it, arguments get a refusal that names the field."""
    request = parse_object(body)
    if call.has_run or isinstance(request, Refusal) or not isinstance(parameters := request.get("params"), dict):
        return None
    if not isinstance(parameters.get("arguments"), dict):
        return None
    call.unparsable_arguments = parameters.pop("arguments")
    return json.dumps(request).encode()
