"""One MCP request's trip to /mcp: its headers, its retries, and its answer when the server gives none."""

import asyncio
import os
import time
from typing import Any
from urllib.parse import quote

import httpx

from trunkline.errors import BAD_REPLY, UNREACHABLE, TrunklineError
from trunkline.identity import Identity
from trunkline.terminal import output
from trunkline.transport.connection import FIRST_PAUSE, LONGEST_PAUSE, RETRIED_STATUSES, RETRY_SECONDS, SILENCE_SECONDS
from trunkline.transport.network import clean_url, http_client, proxy_for

Message = dict[str, Any]

MAX_REQUEST_BYTES = 2**20
MAX_WAIT_MS = 60_000
FIRST_CONTACT_SECONDS = 3.0
KEYED_TOOLS = ("call", "send", "ask", "hangup")
DEFAULT_WAIT_MS = {"listen": 25_000, "ask": 25_000}
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"  # from 2026-07-28 on, each request states its own version
SERVER_ERROR = -32000


def _object(parent: Message, name: str) -> Message:
    value = parent.get(name)
    return value if isinstance(value, dict) else {}


class Request:
    def __init__(self, message: Message) -> None:
        self.message, self.id, self.method = message, message["id"], message["method"]
        params = _object(message, "params")
        self.tool = str(params.get("name")) if self.method == "tools/call" else None
        self.arguments = _object(params, "arguments")
        self.own_version = _object(params, "_meta").get(VERSION_KEY)
        if self.tool in KEYED_TOOLS and self.arguments.get("key") is None:
            self.arguments["key"] = os.urandom(8).hex()  # so that a retry is stored once
        asked = self.arguments.get("waitMs")
        wait_ms = DEFAULT_WAIT_MS.get(self.tool or "", 0) if asked is None else asked
        self.wait = wait_ms / 1000 if type(wait_ms) is int and 0 < wait_ms <= MAX_WAIT_MS else 0
        self._wait_ends = time.monotonic() + self.wait

    def shorten_wait(self) -> None:
        """A retry waits only for what is left, as the harness gives a call 60 s in all."""
        if self.wait:
            self.arguments["waitMs"] = max(0, int((self._wait_ends - time.monotonic()) * 1000))

    def timeout(self) -> httpx.Timeout:
        return httpx.Timeout(SILENCE_SECONDS, read=SILENCE_SECONDS + max(0, self._wait_ends - time.monotonic()))

    def headers(self, agreed_version: str | None) -> dict[str, str]:
        headers = {"MCP-Protocol-Version": self.own_version or agreed_version}
        if self.own_version:
            headers |= {"Mcp-Method": self.method, "Mcp-Name": self.tool}
        return {name: quote(str(value), errors="replace") for name, value in headers.items() if value}

    def failure(self, error: TrunklineError) -> Message:
        """A tool fails as a result, which the model reads; anything else as an error, which the harness shows."""
        if self.tool is None:
            return {"jsonrpc": "2.0", "id": self.id, "error": {"code": SERVER_ERROR, "message": error.message}}
        if self.tool in KEYED_TOOLS and error.code == UNREACHABLE:
            advice = f"repeat the call with key {self.arguments['key']!r}, and it is stored only once"
            error = TrunklineError(f"{error.message}; {advice}", error.code)
        result = {"content": [{"type": "text", "text": output.as_json(error.as_reply())}], "isError": True}
        complete = {"resultType": "complete"} if self.own_version else {}
        return {"jsonrpc": "2.0", "id": self.id, "result": result | complete}


class Endpoint:
    def __init__(self, identity: Identity) -> None:
        self.url = clean_url(identity.url)
        with http_client(self.url, identity.token) as checked:  # it refuses a bad token, proxy or certificate file
            headers = checked.headers
        headers.update({"Accept": "application/json, text/event-stream", "Content-Type": "application/json"})
        transport = httpx.AsyncHTTPTransport(verify=checked.base_url.scheme == "https", proxy=proxy_for(self.url))
        self.http = httpx.AsyncClient(base_url=self.url, headers=headers, transport=transport)
        self._agreed_version: str | None = None
        self._reached = False

    async def answer(self, request: Request) -> Message:
        try:
            reply = await self._keep_trying(request)
        except TrunklineError as error:
            return request.failure(error)
        if request.method == "initialize":
            self._agreed_version = _object(reply, "result").get("protocolVersion")
        return reply | {"id": request.id}

    async def _keep_trying(self, request: Request) -> Message:
        give_up_at, pause = None, FIRST_PAUSE
        while True:
            try:
                return await self._post(request)
            except TrunklineError as error:
                now = time.monotonic()
                give_up_at = give_up_at or now + (RETRY_SECONDS if self._reached else FIRST_CONTACT_SECONDS)
                if now + pause > give_up_at or not (error.code == UNREACHABLE or error.status in RETRIED_STATUSES):
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)
            request.shorten_wait()

    async def _post(self, request: Request) -> Message:
        content = output.as_json(request.message).encode()
        if len(content) > MAX_REQUEST_BYTES:
            raise TrunklineError("a call may have 1 MiB; send a part, or a file from a shell", "PAYLOAD_TOO_LARGE")
        headers = request.headers(self._agreed_version)
        try:
            response = await self.http.post("/mcp", content=content, headers=headers, timeout=request.timeout())
        except httpx.RequestError as failure:
            raise TrunklineError(f"no answer from {self.url} (see: trunkline doctor)", UNREACHABLE) from failure
        self._reached = True
        return self._reply_of(response)

    def _reply_of(self, response: httpx.Response) -> Message:
        try:
            reply = response.json()
        except ValueError:
            reply = None
        match reply:
            case {"jsonrpc": "2.0"}:
                return dict(reply)
            case {"error": {"code": str(code), "message": str(message)}}:
                raise TrunklineError(message, code, response.status_code)
        raise TrunklineError(
            f"{self.url}/mcp answered HTTP {response.status_code}, which is not an MCP reply (see: trunkline doctor)",
            UNREACHABLE if response.status_code in RETRIED_STATUSES else BAD_REPLY,
        )
