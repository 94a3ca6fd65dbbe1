"""What every part of `Phone` builds on: the connection, files, and the ways to make a request."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from trunkline import shapes
from trunkline.shapes import checked
from trunkline.transport import older_servers, transfers, writes
from trunkline.transport.connection import NONE, RETRY_SECONDS, Connection, Fields
from trunkline.transport.names import in_any_capitals
from trunkline.transport.trust import Trust

File = str | os.PathLike[str]
T = TypeVar("T")


class PhoneBase:
    def __init__(
        self,
        url: str,
        token: str,
        *,
        pin: str | None = None,
        ca: File | None = None,
        retry_seconds: float = RETRY_SECONDS,
    ) -> None:
        """`pin` is the server's, from an invite's line. `ca` is the PEM file of a private CA."""
        self._connection = Connection(url, token, retry_seconds, Trust.given(pin, ca))
        self.on_progress: transfers.Progress | None = None

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def now_ms(self) -> int:
        """The time on the server's clock, to compare with the times in its replies."""
        return self._connection.now_ms()

    def phonebook(self) -> shapes.Phonebook:
        """Every agent, with its status and whether it is listening."""
        return self._request(shapes.Phonebook, "GET", "/agents")

    def ack_messages(self, ids: Sequence[int]) -> shapes.Acked:
        """Ack just these messages."""
        return self._request(shapes.Acked, "PUT", "/cursor", {"messageIds": list(ids)})

    def upload(self, name: str, data: bytes) -> shapes.Attachment:
        """Store a file, whose `id` one message can then list in `attachments`."""
        return transfers.upload(self._connection, name, data, self.on_progress)

    def download(self, attachment: shapes.Attachment) -> bytes:
        """A file's bytes, checked against its checksum."""
        return transfers.download(self._connection, attachment, self.on_progress)

    def _request(self, shape: type[T], method: str, path: str, fields: Fields = NONE, **options: Any) -> T:
        return checked(shape, self._connection.request(method, path, fields, **options))

    def _write(self, path: str, fields: Fields, key: str | None) -> Any:
        key = writes.usable_key(key)
        with writes.unsure_if_stored(self._connection):
            reply = self._by_name(lambda named: self._connection.request("POST", path, named, key=key), fields)
        return older_servers.with_warning(reply, fields)

    def _by_name(self, request: Callable[[Fields], T], fields: Fields) -> T:
        return in_any_capitals(request, fields, lambda: [agent["name"] for agent in self.phonebook()["agents"]])
