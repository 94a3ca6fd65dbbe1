"""A faulty reverse proxy, to stand in front of real servers.

    with Proxy(server.url) as proxy:            # several URLs take turns; prefix="/phone" is stripped
        proxy.then(drop_reply, bad_gateway)     # the faults of the next requests, in order
        proxy.choose = lambda request: delay(1) # and of those after them; None passes a request on
        ...                                     # talk to proxy.url
        proxy.requests                          # all that came, each with the `reply` that the client was sent

A fault is a function of an `Exchange`. Each connection carries one request, which must have no chunked body.
"""

import itertools
import json
import select
import socket
import socketserver
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus, client
from urllib.parse import urlsplit


@dataclass
class Request:
    method: str
    target: str  # path and query, without the prefix
    headers: client.HTTPMessage
    body: bytes
    at: float = field(default_factory=time.monotonic)
    reply: bytes = b""

    def json(self):
        return json.loads(self.body)


class Exchange:
    def __init__(self, request, connection, upstream, closing):
        self.request, self.connection, self.upstream, self.closing = request, connection, upstream, closing

    def fetch(self):
        """The server's raw reply. Raises OSError if the server is down or the client leaves."""
        request = self.request
        headers = [f"{name}: {value}" for name, value in request.headers.items() if name.lower() != "connection"]
        head = "\r\n".join([f"{request.method} {request.target} HTTP/1.1", *headers, "Connection: close", "", ""])
        with socket.create_connection(self.upstream) as server:
            server.sendall(head.encode("latin-1") + request.body)
            reply = bytearray()
            while self._wait_for(server) and (chunk := server.recv(2**16)):
                reply += chunk
        return bytes(reply).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)

    def answer(self, reply):
        self.request.reply = reply
        self.connection.sendall(reply)

    def hold(self):
        """Keep the connection open and say nothing, until the client leaves."""
        self._wait_for()

    def _wait_for(self, *sockets):
        while not (ready := select.select([self.connection, *sockets], [], [], 0.2)[0]) and not self.closing.is_set():
            pass
        if self.connection in ready or not ready:
            raise ConnectionAbortedError
        return True


def pass_on(exchange):
    exchange.answer(exchange.fetch())


def drop_request(exchange):
    """The server never sees it."""


def drop_reply(exchange):
    """The server acts, and the connection closes without a word."""
    exchange.fetch()


def cut_reply(exchange):
    exchange.answer(exchange.fetch()[:-8])


def go_silent(exchange):
    """The server acts, and the connection stays open without a word."""
    exchange.fetch()
    exchange.hold()


def delay(seconds):
    def fault(exchange):
        reply = exchange.fetch()
        time.sleep(seconds)
        exchange.answer(reply)

    return fault


def rewrite(change):
    """Pass the raw reply through `change`."""
    return lambda exchange: exchange.answer(change(exchange.fetch()))


def html_page(status, headers=None):
    """Answer as a proxy does by itself; the server never sees the request."""
    title = f"{status} {HTTPStatus(status).phrase}"
    page = f"<html>\n<head><title>{title}</title></head>\n<body><h1>{title}</h1></body>\n</html>\n"
    fields = {"Content-Type": "text/html", "Content-Length": len(page), "Connection": "close", **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return lambda exchange: exchange.answer(f"HTTP/1.1 {title}\r\n{head}\r\n{page}".encode())


bad_gateway = html_page(502)


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            if len(start := self.rfile.readline().decode("latin-1").split()) == 3:
                headers = client.parse_headers(self.rfile)
                body = self.rfile.read(int(headers.get("Content-Length", 0)))
                self.server.relay(Request(start[0], start[1], headers, body), self.connection)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *upstream_urls, prefix=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}{prefix}"
        self.choose = lambda request: None
        self.requests = []
        self._prefix, self._faults = prefix, deque()
        self._upstreams = itertools.cycle([(url.hostname, url.port) for url in map(urlsplit, upstream_urls)])
        self._lock, self._closing = threading.Lock(), threading.Event()

    def then(self, *faults):
        self._faults.extend(faults)

    def relay(self, request, connection):
        with self._lock:
            self.requests.append(request)
            if request.target.startswith(f"{self._prefix}/"):
                request.target = request.target.removeprefix(self._prefix)
                fault = (self._faults.popleft() if self._faults else self.choose(request)) or pass_on
            else:
                fault = html_page(404)
            upstream = next(self._upstreams)
        fault(Exchange(request, connection, upstream, self._closing))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.shutdown()
        self.server_close()
