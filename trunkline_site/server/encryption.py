"""TLS on one connection, between the socket and the HTTP protocol of daphne or uvicorn.

Their own TLS cannot answer a plain request, and starts the header time-out only after the handshake.
"""

import json
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from trunkline_core.errors import Refusal
from trunkline_site.server.certificate import certificate

HANDSHAKE_RECORD = b"\x16"
RECORD_BYTES = 2**14
# A buffer of OpenSSL's keeps its largest size for as long as the connection lasts.
SLICE_BYTES = 4 * RECORD_BYTES


class Listener(NamedTuple):
    socket: socket.socket
    encrypted: bool


class Encryption:
    """`send` and `end_sending` act on the socket; `deliver` and `drop` act on the HTTP protocol."""

    def __init__(
        self,
        *,
        send: Callable[[bytes], object],
        end_sending: Callable[[], object],
        deliver: Callable[[bytes], object],
        drop: Callable[[], object],
    ) -> None:
        self._send, self._end_sending, self._deliver, self._drop = send, end_sending, deliver, drop
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = certificate.context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._is_new = True
        self.is_over = False

    def receive(self, data: bytes) -> None:
        is_new, self._is_new = self._is_new, False
        if self.is_over:
            return
        if is_new and not data.startswith(HANDSHAKE_RECORD):
            self._turn_away(data)
            return
        self._incoming.write(data)
        records, goes_on = [], False
        try:
            while record := self._session.read(RECORD_BYTES):  # this also carries the handshake on
                records.append(record)
        except ssl.SSLError as error:
            goes_on = isinstance(error, ssl.SSLWantReadError)
        self._flush()
        if records:
            self._deliver(b"".join(records))
        if not goes_on:
            self.finish()
            self._drop()

    def write(self, data: bytes) -> None:
        if not self.is_over:
            for start in range(0, len(data), SLICE_BYTES):
                self._session.write(memoryview(data)[start : start + SLICE_BYTES])
                self._flush()

    def finish(self) -> None:
        """Tells the client that nothing more comes, without waiting for it to say the same."""
        if not self.is_over:
            self.is_over = True
            with suppress(ssl.SSLError):
                self._session.unwrap()
            self._flush()

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._send(self._outgoing.read())

    def _turn_away(self, data: bytes) -> None:
        self.is_over = True
        if data[:1].isupper():  # as every HTTP method is
            self._send(_plain_refusal())
            self._end_sending()  # a close would reset a client that is still sending, and lose it the reply
        else:
            self._drop()


def _plain_refusal() -> bytes:
    pin = ", and the --pin of an invite's line" if certificate.pin else ""
    refusal = Refusal("TLS_REQUIRED", f"this port speaks only TLS: use https:// in place of http://{pin}")
    body = json.dumps(refusal.as_reply())
    head = f"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n"
    return f"{head}connection: close\r\n\r\n{body}".encode()
