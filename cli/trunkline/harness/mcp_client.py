"""One MCP request's trip to /mcp: its headers, its retries, and its answer when the server gives none."""

import asyncio
import os
import re
import time
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import httpx

from trunkline.errors import BAD_REPLY, UNREACHABLE, TrunklineError
from trunkline.identity import Identity
from trunkline.local import transport as local
from trunkline.terminal import output
from trunkline.transport.connection import FIRST_PAUSE, LONGEST_PAUSE, RETRIED_STATUSES, RETRY_SECONDS, SILENCE_SECONDS
from trunkline.transport.failures import diagnose
from trunkline.transport.network import clean_url, http_client, proxy_for, verification

Message = dict[str, Any]

MAX_REQUEST_BYTES = 2**20
FIRST_CONTACT_SECONDS = 3.0
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}  # what Mcp-Name repeats
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"  # from 2026-07-28 on, each request states its own version
SERVER_ERROR = -32000


def object_in(parent: Message, name: str) -> Message:
    value = parent.get(name)
    return value if isinstance(value, dict) else {}


def header_value(text: str) -> str:
    """MCP wraps in Base64 what a header would not carry unchanged, and what would be mistaken for that wrapping."""
    if text.isascii() and text.isprintable() and text == text.strip() and not re.fullmatch(r"=\?base64\?.*\?=", text):
        return text
    return f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def _seconds(milliseconds: object) -> float:
    """Some harnesses send a number as a string. What is no wait at all is left for the server to refuse."""
    number = re.fullmatch(r"\s*([0-9]{1,9})(\.0*)?\s*", str(milliseconds))
    return int(number[1]) / 1000 if number else 0


class Request:
    """`tools` is a listing. A tool is keyed if its schema there has `key`, and can wait if it has `waitMs`."""

    def __init__(self, message: Message, tools: Sequence[Message] = ()) -> None:
        self.message, self.id, self.method = message, message["id"], message["method"]
        self.params = object_in(message, "params")
        self.own_version = object_in(self.params, "_meta").get(VERSION_KEY)
        self.tool = str(self.params.get("name")) if self.method == "tools/call" else None
        if self.tool and self.params.get("arguments") is None:
            self.params["arguments"] = {}
        self.arguments = object_in(self.params, "arguments")
        listed = next((tool for tool in tools if tool["name"] == self.tool), {})
        takes = object_in(object_in(listed, "inputSchema"), "properties")
        self.keyed = "key" in takes
        if self.keyed and self.arguments.get("key") is None:
            self.arguments["key"] = os.urandom(8).hex()  # so that a retry is stored once
        asked = self.arguments.get("waitMs")
        self.wait = _seconds(object_in(takes, "waitMs").get("default") if asked is None else asked)
        self._wait_ends = time.monotonic() + self.wait

    def stop_waiting(self) -> None:
        self._wait_ends = time.monotonic()
        self.shorten_wait()

    def shorten_wait(self) -> None:
        """A retry waits only for what is left, as the harness gives a call 60 s in all."""
        if self.wait:
            self.arguments["waitMs"] = max(0, int((self._wait_ends - time.monotonic()) * 1000))

    def timeout(self) -> httpx.Timeout:
        return httpx.Timeout(SILENCE_SECONDS, read=SILENCE_SECONDS + max(0, self._wait_ends - time.monotonic()))

    def headers(self, agreed_version: str | None) -> dict[str, str]:
        headers = {"MCP-Protocol-Version": self.own_version or agreed_version}
        if self.own_version:
            headers |= {"Mcp-Method": self.method, "Mcp-Name": self.params.get(NAMED_BY.get(self.method, ""))}
        return {name: header_value(str(value)) for name, value in headers.items() if value is not None}

    def success(self, result: Message) -> Message:
        return {"jsonrpc": "2.0", "id": self.id, "result": result}

    def failure(self, error: TrunklineError) -> Message:
        """A tool fails as a result, which the model reads; anything else as an error, which the harness shows."""
        if self.tool is None:
            return {"jsonrpc": "2.0", "id": self.id, "error": {"code": SERVER_ERROR, "message": error.message}}
        if self.keyed and error.code == UNREACHABLE:
            advice = f"repeat the call with key {self.arguments['key']!r}, and it is stored only once"
            error = TrunklineError(f"{error.message}; {advice}", error.code)
        result = {"content": [{"type": "text", "text": output.as_json(error.as_reply())}], "isError": True}
        complete = {"resultType": "complete"} if self.own_version else {}
        return self.success(result | complete)


class Endpoint:
    def __init__(self, identity: Identity) -> None:
        self.url = clean_url(identity.url)
        with http_client(self.url, identity.token, identity.trust) as checked:  # it refuses a bad token, proxy or CA
            headers = checked.headers
        headers.update({"Accept": "application/json, text/event-stream", "Content-Type": "application/json"})
        transport = httpx.AsyncHTTPTransport(verify=verification(self.url, identity.trust), proxy=proxy_for(self.url))
        if local.is_local(self.url):
            transport = local.AsyncTransport()
        self.http = httpx.AsyncClient(base_url=checked.base_url, headers=headers, transport=transport)
        self._reached = False

    async def answer(self, request: Request, agreed_version: str | None = None) -> Message:
        """The server's reply, after as many tries as an outage takes. Raises TrunklineError if there is none."""
        give_up_at, pause = None, FIRST_PAUSE
        while True:
            try:
                return await self.post(request, agreed_version)
            except TrunklineError as error:
                now = time.monotonic()
                give_up_at = give_up_at or now + (RETRY_SECONDS if self._reached else FIRST_CONTACT_SECONDS)
                if now + pause > give_up_at or not (error.code == UNREACHABLE or error.status in RETRIED_STATUSES):
                    raise
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)
            request.shorten_wait()

    async def post(self, request: Request, agreed_version: str | None) -> Message:
        """One try."""
        content = output.as_json(request.message).encode()
        if len(content) > MAX_REQUEST_BYTES:
            raise TrunklineError("a call may have 1 MiB; send a part, or a file from a shell", "PAYLOAD_TOO_LARGE")
        headers = request.headers(agreed_version)
        try:
            response = await self.http.post("/mcp", content=content, headers=headers, timeout=request.timeout())
        except httpx.RequestError as failure:
            problem = f"no answer from {self.url}: {diagnose(failure).cause} (see: trunkline doctor)"
            raise TrunklineError(problem, UNREACHABLE) from failure
        self._reached = True
        return self._reply_of(response) | {"id": request.id}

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
