"""The fast path of /mcp. For a plain `tools/call` the SDK would build a session, which costs more than the tool.

All else is the SDK's: the handshake, the listing, the newest protocol, and whatever is unusual or malformed.
"""

from typing import Any

from mcp_bridge.tool_call import ToolCall
from trunkline_core.http import Outgoing, json_bytes, parse_object

# Those that begin with `initialize`. Without the header, a request is of the oldest.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")


async def answer_if_plain(call: ToolCall) -> Outgoing | None:
    if call.request.header(b"mcp-protocol-version") not in ("", *HANDSHAKE_VERSIONS):
        return None
    match parse_object(call.request.body):
        case {"jsonrpc": "2.0", "method": "tools/call", "id": key, "params": dict(parameters), **others} if (
            type(key) in (int, str) and not others and _are_plain(parameters)
        ):
            text, refused = await call.call_tool(parameters["name"], parameters.get("arguments", {}), key)
            result = {"content": [{"text": text, "type": "text"}], "isError": refused}
            reply = json_bytes({"jsonrpc": "2.0", "id": key, "result": result})
            return Outgoing(200, reply, {"content-type": "application/json"})
    return None


def _are_plain(parameters: dict[str, Any]) -> bool:
    kinds = {"name": str, "arguments": dict, "_meta": dict}
    if "name" not in parameters or any(type(value) is not kinds.get(name) for name, value in parameters.items()):
        return False
    return not any(name.startswith("io.modelcontextprotocol/") for name in parameters.get("_meta", ()))
