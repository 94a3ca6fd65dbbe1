"""The verbs that the benchmark times. Each one checks its reply."""

import itertools
import json
import ssl
import time
from typing import NamedTuple
from urllib.parse import quote

from benchmarks.wire import Connection, Json, WrongReply, expect, parsed

BODY_BYTES = 200
LONGEST_WAIT_MS = 60_000
UPLOAD_PART = bytes(range(256)) * 1024
_serial = itertools.count(1)


class Line(NamedTuple):
    """A thread, and who is at its other end."""

    thread: int
    peer: str


def new_body() -> str:
    """Never the same twice, so that one message cannot pass for another."""
    return f"message {next(_serial)} ".ljust(BODY_BYTES, "x")


def essence(message: Json) -> Json:
    return {field: message.get(field) for field in ("id", "threadId", "sender", "recipient", "body")}


def messages_in(reply: Json) -> list[Json]:
    if "messages" not in reply:
        raise WrongReply(f"expected messages, got {reply!r:.500}")
    return [essence(message) for message in reply["messages"]]


class Agent(Connection):
    def __init__(self, port: int, name: str, token: str, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(port, token, tls)
        self.name = name
        self._last_sent = 0

    async def call(self, peer: str) -> Line:
        thread = (await self.request("POST", "/api/calls", {"to": peer, "subject": "benchmark"}, 201))["thread"]
        expect("the call's participants", thread["participants"], [self.name, peer])
        return Line(thread["id"], peer)

    async def send(self, line: Line, body: str = "") -> Json:
        return await self._post_message(line, {"threadId": line.thread}, body or new_body())

    async def send_by_name(self, line: Line) -> Json:
        return await self._post_message(line, {"to": line.peer}, new_body())

    async def send_over_mcp(self, line: Line) -> Json:
        body = new_body()
        params = {"name": "send", "arguments": {"threadId": line.thread, "body": body}}
        reply = await self.request(
            "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        )
        if "result" not in reply or reply["result"].get("isError"):
            raise WrongReply(f"MCP send: refused with {reply!r:.500}")
        return self._checked(json.loads(reply["result"]["content"][0]["text"]), line, body)

    async def shake_hands_over_mcp(self) -> None:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        for method, params in (("initialize", hello), ("tools/list", {})):
            reply = await self.request("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            if "result" not in reply:
                raise WrongReply(f"MCP {method}: refused with {reply!r:.500}")

    async def expect_inbox(self, messages: list[Json]) -> None:
        expect(f"the inbox of {self.name}", messages_in(await self.request("GET", "/api/inbox")), messages)

    async def listen(self) -> list[Json]:
        """Poll until there is mail. A poll may come back empty only when its time is up."""
        while True:
            started = time.monotonic()
            if messages := messages_in(await self.request("GET", f"/api/inbox?waitMs={LONGEST_WAIT_MS}")):
                return messages
            if (held := time.monotonic() - started) < LONGEST_WAIT_MS / 1000 - 1:
                raise WrongReply(f"the poll of {self.name} came back empty after {held:.1f} s")

    async def ack(self, message: Json) -> None:
        reply = await self.request("PUT", "/api/cursor", {"throughMessageId": message["id"]})
        expect("the ack", reply.get("ackedThroughMessageId"), message["id"])

    async def history(self, line: Line, after: int = 0, limit: int = 100) -> list[Json]:
        path = f"/api/calls/{line.thread}/messages?afterId={after}&limit={limit}"
        return messages_in(await self.request("GET", path))

    async def expect_stored(self, line: Line, sent: list[Json]) -> None:
        """The thread holds exactly these messages."""
        stored: list[Json] = []
        while page := await self.history(line, after=stored[-1]["id"] if stored else 0, limit=500):
            stored += page
            if len(stored) > len(sent):
                break
        expect(f"messages stored in thread {line.thread}", len(stored), len(sent))
        for found, message in zip(stored, sent, strict=True):
            expect("a stored message", found, message)

    async def open_threads(self) -> set[int]:
        return {thread["id"] for thread in (await self.request("GET", "/api/calls"))["threads"]}

    async def search(self, text: str) -> list[int]:
        return [message["id"] for message in messages_in(await self.request("GET", f"/api/search?text={quote(text)}"))]

    async def upload(self, size: int) -> Json:
        parts = [UPLOAD_PART] * (size // len(UPLOAD_PART))
        attachment: Json = parsed(await self.exchange("POST", "/api/attachments?name=load", parts, 201))["attachment"]
        return attachment

    async def listeners(self) -> set[str]:
        return {agent["name"] for agent in (await self.request("GET", "/api/agents"))["agents"] if agent["listening"]}

    async def expect_health(self) -> None:
        expect("health", (await self.request("GET", "/api/health")).get("ok"), True)

    async def _post_message(self, line: Line, target: Json, body: str) -> Json:
        return self._checked(await self.request("POST", "/api/messages", {**target, "body": body}, 201), line, body)

    def _checked(self, reply: Json, line: Line, body: str) -> Json:
        message = essence(reply.get("message", {}))
        asked = {"threadId": line.thread, "sender": self.name, "recipient": line.peer, "body": body}
        expect("the sent message", message, {"id": message["id"], **asked})
        if not isinstance(message["id"], int) or message["id"] <= self._last_sent:
            raise WrongReply(f"the sent message: expected an id above {self._last_sent}, got {message['id']!r}")
        self._last_sent = message["id"]
        return message
