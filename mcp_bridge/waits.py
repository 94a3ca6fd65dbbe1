"""Tool calls that wait. A client may cancel one by a notification, and leave its connection open all the same."""

from collections.abc import Iterator
from contextlib import contextmanager

from trunkline_core.http import parse_object
from trunkline_core.runner import Invocation

# By token and request id. Two clients of one agent may use the same id; a wait that ends early loses nothing.
_waiting: dict[tuple[str | None, str], set[Invocation]] = {}


@contextmanager
def cancellable(invocation: Invocation, request_id: object) -> Iterator[None]:
    key = (invocation.token, str(request_id))
    _waiting.setdefault(key, set()).add(invocation)
    try:
        yield
    finally:
        _waiting[key].discard(invocation)
        if not _waiting[key]:
            del _waiting[key]


def cancel_if_asked(token: str | None, body: bytes) -> None:
    if b"cancelled" not in body:
        return
    match parse_object(body):
        case {"method": "notifications/cancelled", "params": {"requestId": int() | str() as request_id}}:
            for invocation in _waiting.get((token, str(request_id)), ()):
                invocation.cancel()
