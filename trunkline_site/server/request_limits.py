"""ASGI middleware that reads each request's body within the limits of size and time, before any app sees it."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from io import BytesIO

from django.conf import settings

from trunkline_core import limits
from trunkline_core.errors import ClientLeft, Refusal, as_refusal
from trunkline_core.http import Application, Incoming, Message, Outgoing, Receive, Scope, Send
from trunkline_core.routes import route_at
from trunkline_core.runner import AUTHENTICATE
from trunkline_core.turns import Turns
from trunkline_site.server.lifecycle import lifecycle

# Closing a socket with unread data resets it, and the client may then never see the refusal.
DRAIN_BYTES = 3 * 2**20
DRAIN_SECONDS = 2
FILE_CURE = "split or compress the file, or have the operator raise TRUNKLINE_MAX_FILE_MIB"


class RequestLimits:
    def __init__(self, inner: Application) -> None:
        self.inner = inner
        self._uploads = Turns(limits.UPLOADS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            raise ValueError("Trunkline speaks only HTTP")
        lifecycle.start()  # daphne has no lifespan events
        lifecycle.requests += 1
        body = Body(scope, receive)
        try:
            async with await self._admit(scope, receive, body):
                await body.read()
                await self.inner(scope, body.replay, send)
        except ClientLeft:
            pass
        except Exception as error:
            await body.refuse(Outgoing.refusing(as_refusal(error)), send)
        finally:
            lifecycle.requests -= 1
            lifecycle.last_request_at = time.monotonic()

    async def _admit(self, scope: Scope, receive: Receive, body: "Body") -> AbstractAsyncContextManager[None]:
        """An upload may be larger than any other request, but only from a known agent, and in its turn."""
        operation = route_at(scope["path"]).operations.get(scope["method"])
        if operation and operation.upload:
            request = Incoming.from_scope(scope, b"", receive)
            if request.credentials("basic") is None:
                await request.invocation(AUTHENTICATE, {}).run()
                body.limit, body.cure = settings.MAX_FILE_BYTES, FILE_CURE
                if body.may_be_large:
                    return self._uploads.take(request.credentials("bearer"))
        return nullcontext()


class Body:
    __slots__ = ("_content", "_declared", "_receive", "_unread", "cure", "limit")

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._receive = receive
        self.limit, self.cure = limits.REQUEST_BYTES, "upload large content as a file"
        headers = dict(scope["headers"])
        self._declared = int(headers.get(b"content-length", 0))
        self._unread = self._declared > 0 or b"transfer-encoding" in headers
        self._content: bytes | None = None

    @property
    def may_be_large(self) -> bool:
        return limits.REQUEST_BYTES < self._declared <= self.limit or (self._unread and not self._declared)

    async def read(self) -> None:
        """Never holds more than the limit, whatever the headers claim."""
        content, now = BytesIO(), asyncio.get_running_loop().time
        start = now()
        while self._declared <= self.limit and content.tell() <= self.limit:
            earned = start + content.tell() / limits.BYTES_PER_EXTRA_SECOND
            message = await self._receive_by(min(earned, now()) + limits.REQUEST_SECONDS)
            content.write(message.get("body", b""))
            self._unread = bool(message.get("more_body"))
            if not self._unread and content.tell() <= self.limit:
                self._content = content.getvalue()
                return
        raise Refusal("PAYLOAD_TOO_LARGE", f"the request is over its limit of {self.limit // 2**20} MiB: {self.cure}")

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
