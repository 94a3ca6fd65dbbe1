"""ASGI middleware that reads each request's body within the limits of size and time, before any app sees it."""

import asyncio
from contextlib import suppress

from django.conf import settings

from trunkline_core import limits
from trunkline_core.errors import ClientLeft, Refusal, as_refusal
from trunkline_core.http import Application, Incoming, Message, Outgoing, Receive, Scope, Send
from trunkline_core.routes import route_at
from trunkline_core.runner import AUTHENTICATE
from trunkline_site.server.lifecycle import lifecycle

# Closing a socket with unread data resets it, and the client may then never see the refusal.
DRAIN_BYTES = 3 * 2**20
DRAIN_SECONDS = 2


class RequestLimits:
    def __init__(self, inner: Application) -> None:
        self.inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            raise ValueError("Trunkline speaks only HTTP")
        lifecycle.start()  # daphne has no lifespan events
        lifecycle.requests += 1
        body = Body(scope, receive)
        try:
            await body.read()
            await self.inner(scope, body.replay, send)
        except ClientLeft:
            pass
        except Exception as error:
            await body.refuse(Outgoing.refusing(as_refusal(error)), send)
        finally:
            lifecycle.requests -= 1


class Body:
    __slots__ = ("_content", "_declared", "_receive", "_scope", "_unread")

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._scope, self._receive = scope, receive
        headers = dict(scope["headers"])
        self._declared = int(headers.get(b"content-length", 0))
        self._unread = self._declared > 0 or b"transfer-encoding" in headers
        self._content: bytes | None = None

    async def read(self) -> None:
        """Never holds more than the limit, whatever the headers claim."""
        limit, cure = await self._limit()
        chunks, size = [], 0
        start = asyncio.get_running_loop().time() + limits.REQUEST_SECONDS
        while self._declared <= limit and size <= limit:
            message = await self._receive_by(start + size / limits.BYTES_PER_EXTRA_SECOND)
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            self._unread = bool(message.get("more_body"))
            if not self._unread and size <= limit:
                self._content = b"".join(chunks)
                return
        raise Refusal("PAYLOAD_TOO_LARGE", f"the request is over its limit of {limit // 2**20} MiB: {cure}")

    async def _limit(self) -> tuple[int, str]:
        """An upload may be larger than any other request, but only from a known agent."""
        operation = route_at(self._scope["path"]).operations.get(self._scope["method"])
        if operation and operation.upload:
            request = Incoming.from_scope(self._scope, b"", self._receive)
            if request.credentials("basic") is None:
                await request.invocation(AUTHENTICATE, {}).run()
                cure = "split or compress the file, or have the operator raise TRUNKLINE_MAX_FILE_MIB"
                return settings.MAX_FILE_BYTES, cure
        return limits.REQUEST_BYTES, "upload large content as a file"

    async def _receive_by(self, deadline: float) -> Message:
        try:
            async with asyncio.timeout_at(deadline):
                message = await self._receive()
        except TimeoutError:
            raise Refusal("REQUEST_TIMEOUT", "the request stopped arriving before its end: send it again") from None
        if message["type"] != "http.request":
            raise ClientLeft
        return message

    async def replay(self) -> Message:
        content, self._content = self._content, None
        return await self._receive() if content is None else {"type": "http.request", "body": content}

    async def refuse(self, reply: Outgoing, send: Send) -> None:
        if self._unread:
            reply = reply._replace(headers={**reply.headers, "connection": "close"})
        await send({"type": "http.response.start", "status": reply.status, "headers": reply.asgi_headers()})
        await send({"type": "http.response.body", "body": reply.body, "more_body": self._unread})
        if self._unread:
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    drained = 0
                    while drained < DRAIN_BYTES and (message := await self._receive()).get("more_body"):
                        drained += len(message["body"])
            await send({"type": "http.response.body", "body": b""})
