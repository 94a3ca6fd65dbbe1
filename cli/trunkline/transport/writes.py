"""Requests that store a message: their content as the wire takes it, and their idempotency key."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NotRequired, TypedDict

from trunkline.errors import TrunklineError
from trunkline.shapes import Attachment
from trunkline.terminal import bodies
from trunkline.transport.connection import Connection, Fields

BODY_FILE_NAME = "message"
Upload = Callable[[str, bytes], Attachment]


class NewQuestion(TypedDict):
    """One of several questions. `to` is a name or `@role`, and `attachments` are the ids of uploads."""

    to: str
    body: str | bytes | None
    subject: NotRequired[str | None]
    attachments: NotRequired[Sequence[int]]
    choices: NotRequired[Sequence[str]]


def content(
    upload: Upload, body: str | bytes | None, attachments: Sequence[int], choices: Sequence[str]
) -> dict[str, Any]:
    """A body that does not fit in a message is uploaded as a file."""
    fields: dict[str, Any] = {"attachments": list(attachments) or None, "choices": listed(choices) or None}
    if body is None:
        return fields
    data = body if isinstance(body, bytes) else body.encode("utf-8", "surrogatepass")
    if (text := bodies.as_inline_body(data)) is not None:
        return fields | {"body": text}
    return fields | {"bodyFile": upload(BODY_FILE_NAME, data)["id"]}


def one_of_many(upload: Upload, question: NewQuestion) -> Fields:
    fields = content(upload, question["body"], question.get("attachments", ()), question.get("choices", ()))
    fields |= {"to": question["to"], "subject": question.get("subject")}
    return {name: value for name, value in fields.items() if value is not None}


def terms(subject: str | None, deadline: float | None, pickup: float | None, page_chars: int | None) -> dict[str, Any]:
    """The first request of an `ask` only sends. Answers are acked by a request of its own, once they have arrived."""
    lengths = {"deadlineSeconds": deadline and math.ceil(deadline), "pickupSeconds": pickup and math.ceil(pickup)}
    return {"subject": subject, "pageChars": page_chars, "waitMs": 0, "ack": False, **lengths}


def listed(texts: Sequence[str]) -> list[str]:
    """One text is not taken letter by letter."""
    return [texts] if isinstance(texts, str) else list(texts)


def usable_key(key: str | None) -> str:
    """The caller's key or a new one. It travels as a header, where a bad one would look like an outage."""
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise TrunklineError("a key must be printable ASCII, with no space at either end")
    return key or os.urandom(16).hex()


@contextmanager
def unsure_if_stored(connection: Connection) -> Iterator[None]:
    try:
        yield
    except TrunklineError as error:
        if not connection.may_have_acted(error):
            raise
        advice = "it may have been stored all the same, so look at the thread before you repeat it"
        raise error.adding(advice) from error
