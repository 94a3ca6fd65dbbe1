"""Writes the client's copy of the server's tools: python -m tests.onboarding.tool_copy"""

import json
import tempfile

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from tests.rig import Server
from trunkline.harness.offline import COPY

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def offered_to(agent):
    return {
        "generatedBy": "python -m tests.onboarding.tool_copy",
        "handshakeVersions": list(HANDSHAKE_PROTOCOL_VERSIONS),
        "perRequestVersions": list(MODERN_PROTOCOL_VERSIONS),
        "instructions": agent.rpc("initialize", HELLO).json()["result"]["instructions"],
        "tools": agent.rpc("tools/list").json()["result"]["tools"],
    }


def as_text(offer):
    """One tool to a line, so that a diff shows which tools changed."""
    head = "".join(f'"{name}": {json.dumps(value)},\n' for name, value in offer.items() if name != "tools")
    return "{\n" + head + '"tools": [\n' + ",\n".join(map(json.dumps, offer["tools"])) + "\n]}\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder).start()
        try:
            COPY.write_text(as_text(offered_to(server.agent())), encoding="utf-8", newline="\n")
        finally:
            server.kill()
