"""One HTTP exchange over ASGI: the token, a request body within its limits, and the reply."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from email.utils import formatdate
from functools import lru_cache
from typing import Any

from trunkline_core import limits
from trunkline_core.errors import ClientLeft, Refusal, invalid
from trunkline_core.wakeups import switchboard

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = Iterable[tuple[bytes, bytes]]

JSON_TYPE = (b"content-type", b"application/json; charset=utf-8")
# Closing a socket with unread data resets it, and the client may then never see the refusal.
DRAIN_BYTES = 3 * 2**20
DRAIN_SECONDS = 2

compact_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def json_bytes(data: object) -> bytes:
    """A refusal may quote a lone surrogate, which this writes as its JSON escape."""
    return compact_json(data).encode(errors="backslashreplace")


def parse_object(body: bytes) -> dict[str, Any] | Refusal:
    try:
        data = json.loads(body.decode("utf-8-sig")) if body.strip() else {}
    except RecursionError:
        return invalid("request", "is nested too deeply: send a flat JSON object")
    except ValueError as problem:
        return invalid("request", f"must be JSON in UTF-8 ({problem})")
    return data if isinstance(data, dict) else invalid("request", "must be a JSON object")


def refusal_headers(refusal: Refusal) -> dict[str, str]:
    if refusal.code == "UNAUTHORIZED":
        return {"WWW-Authenticate": "Bearer"}
    return {} if refusal.retry_after is None else {"Retry-After": str(refusal.retry_after)}


def encoded(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in headers]


@lru_cache(maxsize=1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()


def common_headers(length: int, *, last: bool = False) -> list[tuple[bytes, bytes]]:
    """Clients take a message's age from `Date`, so that their own clock may be wrong."""
    return [
        (b"content-length", b"%d" % length),
        (b"date", _date(int(time.time()))),
        (b"cache-control", b"no-store"),
        (b"x-content-type-options", b"nosniff"),
        *([(b"connection", b"close")] if last or switchboard.closing else []),
    ]


@contextmanager
def on_disconnect(receive: Receive, callback: Callable[[], None]) -> Iterator[None]:
    """Once the body is read, the only message left to receive is the disconnect."""

    def notice(watch: "asyncio.Future[Message]") -> None:
        if not watch.cancelled():
            callback()

    watch = asyncio.ensure_future(receive())
    watch.add_done_callback(notice)
    try:
        yield
    finally:
        watch.remove_done_callback(notice)
        watch.cancel()


class Exchange:
    __slots__ = ("_body_read", "headers", "receive", "scope", "send")

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self._body_read = False

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1").strip()

    def credentials(self, scheme: str) -> str | None:
        given, _, value = self.header(b"authorization").partition(" ")
        return value.strip() if given.lower() == scheme else None

    async def read_body(self, limit: int = limits.REQUEST_BYTES, cure: str = "upload large content as a file") -> bytes:
        """Never holds more than `limit`, whatever the headers claim."""
        chunks, size = [], 0
        declared = int(self.headers.get(b"content-length", 0))
        start = asyncio.get_running_loop().time() + limits.REQUEST_SECONDS
        while declared <= limit and size <= limit:
            message = await self._receive_by(start + size / limits.BYTES_PER_EXTRA_SECOND)
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            self._body_read = not message.get("more_body")
            if self._body_read and size <= limit:
                return b"".join(chunks)
        raise Refusal("PAYLOAD_TOO_LARGE", f"the request is over its limit of {limit // 2**20} MiB: {cure}")

    async def _receive_by(self, deadline: float) -> Message:
        try:
            async with asyncio.timeout_at(deadline):
                message = await self.receive()
        except TimeoutError:
            raise Refusal("REQUEST_TIMEOUT", "the request stopped arriving before its end: send it again") from None
        if message["type"] != "http.request":
            raise ClientLeft
        return message

    async def refuse(self, refusal: Refusal, headers: Headers = ()) -> None:
        own = encoded(refusal_headers(refusal).items())
        await self.reply(refusal.status, json_bytes(refusal.as_reply()), [JSON_TYPE, *own, *headers])

    async def reply(self, status: int, body: bytes, headers: Headers) -> None:
        cut_short = not self._body_read and self._has_body()
        headers = [*headers, *common_headers(len(body), last=cut_short)]
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await self.send({"type": "http.response.body", "body": body, "more_body": cut_short})
        if cut_short:
            await self._drain()
            await self.send({"type": "http.response.body", "body": b""})

    def _has_body(self) -> bool:
        return b"transfer-encoding" in self.headers or int(self.headers.get(b"content-length", 0)) > 0

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                drained = 0
                while drained < DRAIN_BYTES and (message := await self.receive()).get("more_body"):
                    drained += len(message["body"])
