"""The tuned server: the same app under uvicorn, with httptools and uvloop."""

import asyncio
import signal
import socket
from collections.abc import Callable
from typing import Any, cast

import httptools
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from trunkline_core import limits
from trunkline_site.server.encryption import Encryption, Listener
from trunkline_site.server.lifecycle import lifecycle
from trunkline_site.server.slow_clients import slow_clients


class Protocol(HttpToolsProtocol):
    """uvicorn alone takes headers of any size at any pace, and drops the body of a request that offers an upgrade."""

    # None while no headers are arriving.
    _header_bytes: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        slow_clients.expect_request(self)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.send_400_response("not a valid HTTP request")
        else:
            if (self._header_bytes or 0) > limits.HEADER_BYTES:
                self.send_400_response(f"the headers are over their limit of {limits.HEADER_BYTES} bytes")

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting the app on a request that `_decline_upgrade` will parse again."""
        return True

    def _decline_upgrade(self, rest: bytes) -> None:
        """`curl --http2` and Java's client offer HTTP/2 with every request."""
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(lines) == len(self.headers):  # CONNECT
            return self.send_400_response("this server is not a proxy")
        start = b"%s %s HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
        self.parser = httptools.HttpRequestParser(self)
        return self.data_received(b"".join([start, *lines, b"\r\n", rest]))

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        slow_clients.forget(self)
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            slow_clients.expect_request(self)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        slow_clients.forget(self)
        super().connection_lost(exc)

    def drop(self) -> None:
        self.transport.close()

    def abort(self) -> None:
        self.transport.abort()


class Encrypted(asyncio.Protocol):
    """Stands between the socket and the HTTP protocol."""

    def __init__(self, http: Protocol) -> None:
        self._http = http

    def connection_made(self, transport: Any) -> None:
        http = self._http
        self._encryption = Encryption(
            send=transport.write, end_sending=transport.write_eof, deliver=http.data_received, drop=http.drop
        )
        http.connection_made(cast(asyncio.Transport, EncryptedTransport(transport, self._encryption)))
        http.scheme = "https"

    def data_received(self, data: bytes) -> None:
        self._encryption.receive(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._encryption.is_over = True
        self._http.connection_lost(exc)


class EncryptedTransport:
    def __init__(self, wire: asyncio.Transport, encryption: Encryption) -> None:
        self._wire, self._encryption = wire, encryption
        self.write, self.is_closing = encryption.write, wire.is_closing

    def close(self) -> None:
        if not self._wire.is_closing():
            self._encryption.finish()
        self._wire.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wire, name)


class Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, encrypted: list[socket.socket], ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._encrypted, self._ready = encrypted, ready

    def _new_encrypted(self) -> Encrypted:
        return Encrypted(Protocol(self.config, self.server_state, self.lifespan.state))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        listen = asyncio.get_running_loop().create_server
        for each in self._encrypted:
            self.servers.append(await listen(self._new_encrypted, sock=each, backlog=self.config.backlog))
        for step in (lifecycle.start, slow_clients.sweep, self._ready):
            step()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        await lifecycle.stop()
        await super().shutdown(sockets)


def run(application: Any, listeners: list[Listener], ready: Callable[[], None]) -> None:
    config = uvicorn.Config(
        application,
        http=Protocol,
        ws="none",
        lifespan="off",
        backlog=socket.SOMAXCONN,
        timeout_keep_alive=limits.REQUEST_SECONDS,
        timeout_graceful_shutdown=1,
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
    )
    # uvicorn raises the signal again once it has stopped; an orderly stop exits 0.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    encrypted = [listener.socket for listener in listeners if listener.encrypted]
    Uvicorn(config, encrypted, ready).run([listener.socket for listener in listeners if not listener.encrypted])
