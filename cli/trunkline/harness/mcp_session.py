"""What the relay keeps between requests: its connections, the agreed protocol version, and the tools."""

import asyncio
from functools import partial

from trunkline import local
from trunkline.errors import NO_SEAT, TrunklineError
from trunkline.harness import offline
from trunkline.harness.base import Harness
from trunkline.harness.mcp_client import Endpoint, Message, Request, object_in
from trunkline.identity import Identity, is_off, resolve
from trunkline.terminal import output
from trunkline.transport.trust import Trust

HANDSHAKE_SECONDS = 3.0  # a harness gives an MCP server as little as 10 s to start and list its tools
LIST_CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


class McpSession:
    """Answers one harness's requests, each as the agent that `resolve` gives at that moment."""

    def __init__(self, as_name: str | None = None, harness: Harness | None = None) -> None:
        self.tools: list[Message] = offline.offer()["tools"]
        self._harness = harness
        self._resolve = partial(resolve, as_name, harness=harness.name if harness else None)
        self._is_off = as_name is None and is_off()
        self._endpoints: dict[tuple[str, str, Trust], Endpoint] = {}
        self._agreed_version: str | None = None
        self._listed_the_copy = False

    async def answer(self, request: Request) -> list[Message]:
        """The reply, and any notification that follows it."""
        own = bool(request.own_version)
        if (stand_in := offline.result_for(request.method, request.params, own, is_off=self._is_off)) is not None:
            return [self._learn_from(request, await self._introduce(request, stand_in))]
        try:
            identity, reply = await self._call(request)
        except TrunklineError as error:
            return [request.failure(error)]
        may_differ, self._listed_the_copy = self._listed_the_copy and identity.url != local.URL, False
        return [reply, LIST_CHANGED] if may_differ else [reply]

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.http.aclose()

    async def _introduce(self, request: Request, stand_in: Message) -> Message:
        """A handshake takes no seat, and waits for no local server, whose tools are those of the copy."""
        reply = None
        try:
            if not self._is_off and (identity := self._resolve(take_seat=False)).url != local.URL:
                sending = self._endpoint(identity).post(request, self._agreed_version)
                reply = await asyncio.wait_for(sending, HANDSHAKE_SECONDS)
        except TimeoutError:
            output.warn(f"answered {request.method} without the server, which is silent (see: trunkline doctor)")
        except TrunklineError as error:
            if error.code != NO_SEAT:
                output.warn(f"answered {request.method} without the server: {error.message}")
        if request.method == "tools/list":
            self._listed_the_copy = reply is None and not request.own_version
        return reply or request.success(stand_in)

    async def _call(self, request: Request) -> tuple[Identity, Message]:
        session_id = self._harness.session_id_of_call(object_in(request.params, "_meta")) if self._harness else None
        identity = await asyncio.to_thread(self._resolve, session_id=session_id)  # taking a seat can take a while
        try:
            return identity, await self._endpoint(identity).answer(request, self._agreed_version)
        except TrunklineError as error:
            if error.code != "UNAUTHORIZED" or not identity.seat:
                raise
        anew = await asyncio.to_thread(self._resolve, session_id=session_id, refused=identity)
        if anew.name != identity.name:  # an ack, say, was meant for the other mailbox
            raise TrunklineError(
                f"another session has taken the seat {identity.name}, and you are now {anew.name};"
                " nothing was done, so repeat the call if it still applies"
            )
        return anew, await self._endpoint(anew).answer(request, self._agreed_version)

    def _endpoint(self, identity: Identity) -> Endpoint:
        line = identity.url, identity.token, identity.trust
        if line not in self._endpoints:
            self._endpoints[line] = Endpoint(identity)
        return self._endpoints[line]

    def _learn_from(self, request: Request, reply: Message) -> Message:
        result = object_in(reply, "result")
        if request.method == "initialize":
            self._agreed_version = result.get("protocolVersion")
            object_in(object_in(result, "capabilities"), "tools")["listChanged"] = True
        elif request.method == "tools/list":
            self.tools = result.get("tools", self.tools)
        return reply
