"""The text of a body that was too long for a message, and travelled as a file."""

from functools import lru_cache

from calls import attachments
from calls.models import Attachment, Message

OPENING_CHARS = 1_500
OPENING_LINES = 15


def file_of(message: Message) -> Attachment | None:
    return next((file for file in message.attachments.all() if file.is_body), None)


def text_of(file: Attachment) -> str:
    return attachments.content_of(file).decode(errors="replace")


def opening_of(file: Attachment) -> str:
    """Its first lines. They are cached, because a live page asks for them every few seconds."""
    return _opening(file, file.sha256)


@lru_cache(maxsize=1_000)
def _opening(file: Attachment, sha256: str) -> str:
    """The hash is in the cache's key because ids repeat after a restore."""
    return "\n".join(text_of(file)[:OPENING_CHARS].split("\n")[:OPENING_LINES])
