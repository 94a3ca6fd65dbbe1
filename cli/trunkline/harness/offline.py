"""What the relay answers by itself when it cannot ask the server.

A harness drops an MCP server whose handshake fails, and Codex never asks for the tools a second time. So the client
carries tools.json, a generated copy of what the server of its own version offers.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from trunkline.version import __version__

COPY = Path(__file__).with_name("tools.json")
SERVER_INFO = {"name": "trunkline", "version": __version__}
NOT_TO_BE_CACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


@cache
def offer() -> dict[str, Any]:
    return dict(json.loads(COPY.read_bytes()))


def result_for(method: str, params: dict[str, Any], has_own_version: bool, *, is_off: bool) -> dict[str, Any] | None:
    """The result of a request that needs no agent, or None for any other. A session that is off gets no tools."""
    introduction: dict[str, Any] = {
        "capabilities": {"tools": {}},
        "instructions": "" if is_off else offer()["instructions"],
    }
    match method:
        case "initialize":
            known, asked = offer()["handshakeVersions"], params.get("protocolVersion")
            return {"protocolVersion": asked if asked in known else known[-1], "serverInfo": SERVER_INFO} | introduction
        case "server/discover":
            return {
                "supportedVersions": offer()["perRequestVersions"],
                "_meta": {"io.modelcontextprotocol/serverInfo": SERVER_INFO},
                **introduction,
                **NOT_TO_BE_CACHED,
            }
        case "tools/list":
            return {"tools": [] if is_off else offer()["tools"], **(NOT_TO_BE_CACHED if has_own_version else {})}
        case "ping":
            return {}
    return None
