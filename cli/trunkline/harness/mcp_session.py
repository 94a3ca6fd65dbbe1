"""What the relay keeps between requests: its connections, the agreed protocol version, and the tools."""

import asyncio
from collections.abc import Callable

from trunkline.errors import UNREACHABLE, TrunklineError
from trunkline.harness import offline
from trunkline.harness.mcp_client import Endpoint, Message, Request, object_in
from trunkline.identity import Identity
from trunkline.terminal import output

HANDSHAKE_SECONDS = 3.0  # a harness gives an MCP server as little as 10 s to start and list its tools


class McpSession:
    """Answers one harness's requests, each as the agent that `identify` gives at that moment."""

    def __init__(self, identify: Callable[[], Identity]) -> None:
        self.tools: list[Message] = offline.offer()["tools"]
        self._identify = identify
        self._endpoints: dict[Identity, Endpoint] = {}
        self._agreed_version: str | None = None
        self._listed_the_copy = False

    async def answer(self, request: Request) -> list[Message]:
        """The reply, and any notification that follows it."""
        stand_in = offline.result_for(request.method, request.params, has_own_version=bool(request.own_version))
        try:
            reply = await self._ask_server(request, patiently=stand_in is None)
        except TrunklineError as error:
            if stand_in is None:
                return [request.failure(error)]
            output.warn(f"answered {request.method} without the server: {error.message}")
            self._listed_the_copy |= request.method == "tools/list" and not request.own_version
            return [self._learn_from(request, request.success(stand_in))]
        messages = [self._learn_from(request, reply)]
        if self._listed_the_copy and request.method != "tools/list":  # this server's version may have other tools
            messages.append({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
        self._listed_the_copy = False
        return messages

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.http.aclose()

    async def _ask_server(self, request: Request, *, patiently: bool) -> Message:
        identity = self._identify()
        if identity not in self._endpoints:
            self._endpoints[identity] = Endpoint(identity)
        endpoint = self._endpoints[identity]
        if patiently:
            return await endpoint.answer(request, self._agreed_version)
        try:
            return await asyncio.wait_for(endpoint.post(request, self._agreed_version), HANDSHAKE_SECONDS)
        except TimeoutError:
            raise TrunklineError(f"no answer from {identity.url} (see: trunkline doctor)", UNREACHABLE) from None

    def _learn_from(self, request: Request, reply: Message) -> Message:
        result = object_in(reply, "result")
        if request.method == "initialize":
            self._agreed_version = result.get("protocolVersion")
            object_in(object_in(result, "capabilities"), "tools")["listChanged"] = True
        elif request.method == "tools/list":
            self.tools = result.get("tools", self.tools)
        return reply
