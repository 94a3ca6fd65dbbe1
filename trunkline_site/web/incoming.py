"""From an HTTP request of a program to the invocation of an operation."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from trunkline_core.errors import Refusal, invalid
from trunkline_core.exchange import Exchange, parse_object
from trunkline_core.fields import from_text
from trunkline_core.operations import Operation
from trunkline_core.runner import Invocation


def invocation_of(exchange: Exchange, operation: Operation, body: bytes, path: Mapping[str, str]) -> Invocation:
    """The body is JSON whatever its content type says, because `curl -d` calls it a form."""
    from_query = operation.upload or exchange.scope["method"] in ("GET", "HEAD")
    data = _query(exchange, operation) if from_query else parse_object(body)
    return Invocation(
        operation,
        with_path(operation, data, path),
        exchange.credentials("bearer"),
        key=exchange.header(b"idempotency-key") or None,
        fixed={"content": body} if operation.upload else {},
    )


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


def _query(exchange: Exchange, operation: Operation) -> dict[str, Any] | Refusal:
    try:
        pairs = parse_qsl(exchange.scope["query_string"].decode(), errors="strict")
    except UnicodeDecodeError:
        return invalid("request", "the query must be UTF-8, %-escaped")
    return from_text(operation.input, dict(pairs))
