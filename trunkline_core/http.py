"""A request and a reply, in the one form that Django's views and Channels' consumers share."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from dataclasses import dataclass
from email.utils import formatdate
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from trunkline_core.errors import Refusal, invalid
from trunkline_core.fields import from_text
from trunkline_core.operations import Operation
from trunkline_core.runner import Invocation
from trunkline_core.wakeups import switchboard

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
# Django, Channels and uvicorn each have types of their own for the three arguments.
Application = Callable[[Any, Any, Any], Awaitable[None]]

JSON_TYPE = {"content-type": "application/json; charset=utf-8"}
ITEMS_PER_STEP = 512

compact_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
# Ten times as fast as `json_bytes`, for an operation's reply, which holds only plain types and valid text.
reply_bytes = msgspec.json.Encoder().encode


def json_bytes(data: object) -> bytes:
    """A refusal may quote a lone surrogate, which this writes as its JSON escape."""
    return compact_json(data).encode(errors="backslashreplace")


async def reply_bytes_in_steps(reply: Mapping[str, Any]) -> bytes:
    """`reply_bytes`, with a turn of the loop after each part of a long list: the encoder lets no other thread run."""
    if not any(isinstance(value, list) and len(value) > ITEMS_PER_STEP for value in reply.values()):
        return reply_bytes(reply)
    fields = []
    for name, value in reply.items():
        parts = []
        for start in range(0, len(value) if isinstance(value, list) else 0, ITEMS_PER_STEP):
            parts.append(reply_bytes(value[start : start + ITEMS_PER_STEP])[1:-1])
            await asyncio.sleep(0)
        fields.append(b"%s:%s" % (reply_bytes(name), b"[%s]" % b",".join(parts) if parts else reply_bytes(value)))
    return b"{%s}" % b",".join(fields)


def parse_object(body: bytes) -> dict[str, Any] | Refusal:
    try:
        data = json.loads(body.decode("utf-8-sig")) if body.strip() else {}
    except RecursionError:
        return invalid("request", "is nested too deeply: send a flat JSON object")
    except ValueError as problem:
        return invalid("request", f"must be JSON in UTF-8 ({problem})")
    return data if isinstance(data, dict) else invalid("request", "must be a JSON object")


@dataclass(slots=True)
class Incoming:
    method: str
    query: bytes
    # By their names in lower case.
    headers: Mapping[bytes, bytes]
    body: bytes = b""
    # Returns once the client has left. None if no server of ours took the request, as under Django's test client.
    disconnected: Callable[[], Awaitable[object]] | None = None

    @classmethod
    def from_scope(cls, scope: Mapping[str, Any], body: bytes = b"", receive: Receive | None = None) -> "Incoming":
        """Once the body is read, the only message left to receive is the disconnect."""
        return cls(scope["method"], scope["query_string"], dict(scope["headers"]), body, receive)

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1").strip()

    def credentials(self, scheme: str) -> str | None:
        given, _, value = self.header(b"authorization").partition(" ")
        return value.strip() if given.lower() == scheme else None

    def invocation(self, operation: Operation, path: Mapping[str, str]) -> Invocation:
        """The body is JSON whatever its content type says, because `curl -d` calls it a form."""
        from_query = operation.upload or self.method in ("GET", "HEAD")
        data = self._query(operation) if from_query else parse_object(self.body)
        return Invocation(
            operation,
            with_path(operation, data, path),
            self.credentials("bearer"),
            key=self.header(b"idempotency-key") or None,
            fixed={"content": self.body} if operation.upload else {},
            disconnected=self.disconnected,
        )

    def _query(self, operation: Operation) -> dict[str, Any] | Refusal:
        try:
            pairs = parse_qsl(self.query.decode(), errors="strict")
        except UnicodeDecodeError:
            return invalid("request", "the query must be UTF-8, %-escaped")
        return from_text(operation.input, dict(pairs))


def with_path(
    operation: Operation, data: dict[str, Any] | Refusal, path: Mapping[str, str]
) -> dict[str, Any] | Refusal:
    if isinstance(data, Refusal) or not path:
        return data
    named = from_text(operation.input, path)
    for name, value in named.items():
        if data.get(name) not in (None, value):
            return invalid(name, "differs from the one in the path: give only one target")
    return {**data, **named}


class Outgoing(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str] = JSON_TYPE

    @classmethod
    def refusing(cls, refusal: Refusal) -> "Outgoing":
        return cls(refusal.status, json_bytes(refusal.as_reply()), {**JSON_TYPE, **refusal.headers})

    def asgi_headers(self) -> list[tuple[bytes, bytes]]:
        headers = {**self.headers, **common_headers(len(self.body))}
        return [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]


def common_headers(length: int) -> dict[str, str]:
    """Clients take a message's age from `Date`, so that their own clock may be wrong."""
    return {
        "content-length": str(length),
        "date": _date(int(time.time())),
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
        **({"connection": "close"} if switchboard.closing or switchboard.is_full else {}),
    }


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)
