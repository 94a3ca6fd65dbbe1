"""The default server. Stock daphne buffers a whole request before the app sees it, and cancels apps at shutdown."""

import asyncio
import socket
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote

from daphne.server import Server  # isort: skip - it installs the reactor, so it comes first
from daphne.http_protocol import HTTPFactory, WebRequest
from twisted.internet import defer, reactor, tcp
from twisted.protocols.policies import ProtocolWrapper, WrappingFactory
from twisted.web import http

from trunkline_core import limits
from trunkline_core.http import Message
from trunkline_site.server.encryption import HANDSHAKE_RECORD, Encryption, Listener
from trunkline_site.server.lifecycle import lifecycle
from trunkline_site.server.slow_clients import slow_clients

# Reading stops while this many chunks of a body wait for the app.
CHUNKS_AHEAD = 8
DISCONNECT = {"type": "http.disconnect"}

_reactor: Any = reactor


class StreamingRequest(WebRequest):  # type: ignore[misc]
    """Starts the app as soon as the headers are in, so that the app can refuse a body before it is buffered."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._chunks: deque[bytes] = deque()
        self._complete = self._delivered = self._closed = self._paused = False
        self._arrival: asyncio.Future[None] | None = None

    def gotLength(self, length: int | None) -> None:
        channel = self.channel
        slow_clients.forget(channel)
        self.method, self.uri, self.clientproto = channel._command, channel._path, channel._version
        self.path, _, query = self.uri.partition(b"?")
        headers = self.requestHeaders.getAllRawHeaders()
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": self.clientproto[-3:].decode(),
            "scheme": "https" if isinstance(self.transport, Encrypted) else "http",
            "method": self.method.decode("latin-1"),
            "path": unquote(self.path.decode("latin-1")),
            "query_string": query,
            **channel.addresses,
            "headers": [(name.lower(), value) for name, values in headers for value in values],
        }
        self.server.start_application(scope, self._receive, self._send)

    def handleContentChunk(self, data: bytes) -> None:
        if not self._closed:
            self._chunks.append(data)
            if len(self._chunks) >= CHUNKS_AHEAD and not self._paused:
                self._paused = True
                self.transport.pauseProducing()
            self._wake()

    def requestReceived(self, *_: bytes) -> None:
        self._complete = True
        self._wake()

    def connectionLost(self, reason: Any) -> None:
        self._closed = True
        self._wake()
        super().connectionLost(reason)

    def finish(self) -> None:
        self._closed = True
        self._wake()
        if not self._complete:
            self.channel.persistent = False
        super().finish()

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    async def _receive(self) -> Message:
        while not self._closed and (self._delivered or not (self._chunks or self._complete)):
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        if self._closed:
            return DISCONNECT
        body, self._delivered = b"".join(self._chunks), self._complete
        self._chunks.clear()
        if self._paused:
            self._paused = False
            self.transport.resumeProducing()
        return {"type": "http.request", "body": body, "more_body": not self._complete}

    async def _send(self, message: Message) -> None:
        if not self._closed:
            self.handle_reply(message)


class Channel(http.HTTPChannel):
    requestFactory = StreamingRequest
    totalHeadersSize = limits.HEADER_BYTES
    _is_new = True

    def connectionMade(self) -> None:
        super().connectionMade()  # type: ignore[no-untyped-call]
        ends: Any = {"client": self.getPeer(), "server": self.getHost()}  # type: ignore[no-untyped-call]
        self.addresses = {name: (end.host, end.port) for name, end in ends.items()}
        slow_clients.expect_request(self)

    def dataReceived(self, data: bytes) -> None:
        """A client that mistakes this port for https:// would wait in vain, as Twisted does for the end of its line."""
        is_first, self._is_new = self._is_new, False
        if is_first and data.startswith(HANDSHAKE_RECORD):
            self._respondToBadRequestAndDisconnect()  # type: ignore[no-untyped-call]
        else:
            super().dataReceived(data)  # type: ignore[no-untyped-call]

    def writeHeaders(self, version: bytes, code: bytes, reason: bytes, headers: Any) -> None:
        """In one piece: the transport checks each piece that it is given."""
        lines = [b"%s: %s\r\n" % (name, value) for name, values in headers.getAllRawHeaders() for value in values]
        self.write(b"".join([b"%s %s %s\r\n" % (version, code, reason), *lines, b"\r\n"]))  # type: ignore[no-untyped-call]

    def requestDone(self, request: Any) -> None:
        slow_clients.expect_request(self)
        super().requestDone(request)  # type: ignore[no-untyped-call]

    def connectionLost(self, reason: Any = None) -> None:
        slow_clients.forget(self)
        super().connectionLost(reason)  # type: ignore[no-untyped-call]

    def drop(self) -> None:
        self.loseConnection()  # type: ignore[no-untyped-call]

    def abort(self) -> None:
        self.transport.abortConnection()  # type: ignore[union-attr]


class Socket(tcp.Server):
    """Writes on the loop's next turn. Twisted first asks to be told when it may, which is two more system calls."""

    _wants_to_write = False

    def startWriting(self) -> None:
        if not self._wants_to_write:
            self._wants_to_write = True
            _reactor._asyncioEventloop.call_soon(self._try_writing)

    def stopWriting(self) -> None:
        self._wants_to_write = False
        _reactor.removeWriter(self)

    def _try_writing(self) -> None:
        if self._wants_to_write:
            _reactor._readOrWrite(self, False)
        if self._wants_to_write:
            _reactor.addWriter(self)


class Factory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, address: Any) -> Channel:
        channel = Channel()  # type: ignore[no-untyped-call]
        channel.factory = self
        return channel

    def log(self, request: Any) -> None:
        """Twisted would format a line of an access log, which daphne throws away."""


class Encrypted(ProtocolWrapper):
    """A protocol to the socket, and a transport to the channel."""

    def connectionMade(self) -> None:
        wire: Any = self.transport
        channel: Any = self.wrappedProtocol
        self._encryption = Encryption(
            send=wire.write, end_sending=wire.loseWriteConnection, deliver=channel.dataReceived, drop=channel.drop
        )

    def dataReceived(self, data: bytes) -> None:
        self._encryption.receive(data)

    def write(self, data: bytes) -> None:
        self._encryption.write(data)

    def writeSequence(self, data: Iterable[bytes]) -> None:
        self._encryption.write(b"".join(data))

    def loseConnection(self) -> None:
        self._encryption.finish()
        super().loseConnection()  # type: ignore[no-untyped-call]


class EncryptedFactory(WrappingFactory[Encrypted]):
    protocol = Encrypted


class Daphne(Server):  # type: ignore[misc]
    """Keeps no table of connections: daphne walks all of it every second, which 10,000 parked polls would feel."""

    def __init__(self, application: Any, listeners: list[Listener], ready: Callable[[], None]) -> None:
        super().__init__(application, endpoints=["adopted"], ready_callable=self._listen, server_name="")
        self.endpoints: list[str] = []
        self._listeners, self._ready = listeners, ready
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = _reactor._asyncioEventloop

    def _listen(self) -> None:
        self._ports = [self._take_over(listener) for listener in self._listeners]
        for step in (lifecycle.start, slow_clients.sweep, self._ready):
            self._loop.call_soon(step)

    def _take_over(self, listener: Listener) -> Any:
        # Bound anew, because Twisted cannot adopt a socket on Windows.
        host, port = listener.socket.getsockname()[:2]
        listener.socket.close()
        factory = EncryptedFactory(Factory(self)) if listener.encrypted else Factory(self)  # type: ignore[no-untyped-call]
        listening = _reactor.listenTCP(port, factory, socket.SOMAXCONN, host)
        listening.transport = Socket
        return listening

    def start_application(self, *arguments: Any) -> None:
        task = self._loop.create_task(self.application(*arguments))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def protocol_connected(self, protocol: Any) -> None:
        pass

    def protocol_disconnected(self, protocol: Any) -> None:
        pass

    def application_checker(self) -> None:
        pass

    def timeout_checker(self) -> None:
        pass

    def kill_all_applications(self) -> "defer.Deferred[None]":
        return defer.Deferred.fromFuture(self._loop.create_task(self._drain()))

    async def _drain(self) -> None:
        for port in self._ports:
            port.stopListening()
        await lifecycle.stop()
        await asyncio.sleep(0.1)  # the last replies leave on the next turns of the loop


def run(application: Any, listeners: list[Listener], ready: Callable[[], None]) -> None:
    Daphne(application, listeners, ready).run()
