"""A server of release 0.3.0 ignores the fields that it does not know. What it ignored must not pass for done."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trunkline.errors import TrunklineError
from trunkline.transport.connection import UPGRADE, Fields

NEWER_FIELDS = {
    "progress": "progress",
    "decline": "decline",
    "deadlineSeconds": "deadline",
    "pickupSeconds": "pickup",
    "choices": "choices",
}


def with_warning(reply: Any, fields: Fields) -> Any:
    """The message is stored by now, so this is no error. Such a server does not say whether one is a question."""
    message = reply.get("message")
    ignored = [name for field, name in NEWER_FIELDS.items() if fields.get(field)]
    if ignored and isinstance(message, dict) and "question" not in message:
        reply["warning"] = f"sent as a plain message, without its {' and '.join(ignored)}; {UPGRADE}"
    return reply


@contextmanager
def explaining_a_batch() -> Iterator[None]:
    """Such a server misses the `body` of a single question."""
    try:
        yield
    except TrunklineError as error:
        if "body" in error.details.get("fieldErrors", ()) and "question" not in error.details:
            message = f"this server takes one question at a time; {UPGRADE}"
            raise TrunklineError(message, error.code, error.status) from error
        raise
