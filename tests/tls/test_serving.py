"""TLS on real connections, under both servers."""

import os
import socket
import ssl
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.rig import eventually
from tests.tls.support import TlsServer
from trunkline_site import health_check

HEADER_SECONDS = 3
# Only the header time-out differs from the real command.
IMPATIENT = f"""
from trunkline_core import limits
from trunkline.main import main
limits.REQUEST_SECONDS = {HEADER_SECONDS}
raise SystemExit(main())
"""
UNVERIFIED = httpx.create_ssl_context(verify=False)


@pytest.fixture(scope="module", params=["daphne", "uvicorn"])
def tls(request, tmp_path_factory):
    server = TlsServer(tmp_path_factory.mktemp("tls"), TRUNKLINE_TLS="auto", TRUNKLINE_SERVER=request.param)
    real, server.command = server.command, [sys.executable, "-c", IMPATIENT]
    with server.serving():
        server.command = real
        server.alice, server.bob = server.agent("alice"), server.agent("bob")
        yield server
        assert server.stop() == 0
    assert "Traceback" not in server.log() and "warning" not in server.log().lower()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=HEADER_SECONDS + 15)


def rest_of(connection):
    """All that comes until the server closes."""
    received = b""
    with suppress(ConnectionResetError):
        while more := connection.recv(2**16):
            received += more
    return received


def client_hello():
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        UNVERIFIED.wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    return outgoing.read()


def test_it_greets_with_the_pin_that_it_shows(tls):
    assert f"https://, with the pin {tls.shown_pin()}" in tls.log()


def test_a_ring_a_tool_and_a_large_file(tls, pool):
    alice, bob, content = tls.alice, tls.bob, os.urandom(12 * 2**20)
    ring = pool.submit(bob.inbox, 20_000)
    assert eventually(lambda: alice.sees_listening(bob), 20)
    file = alice.ok("POST", "/attachments", 201, params={"name": "a.bin"}, content=content)["attachment"]["id"]
    alice.call(bob, body="look", attachments=[file])
    assert [message["body"] for message in ring.result()["messages"]] == ["look"]
    assert bob.http.get(f"/api/attachments/{file}").content == content
    assert "alice" in str(bob.tool("phonebook"))
    bob.reset()


def test_a_listener_that_leaves_is_noticed(tls):
    with UNVERIFIED.wrap_socket(connect(tls)) as connection:
        token = f"Authorization: Bearer {tls.bob.token}"
        connection.sendall(f"GET /api/inbox?waitMs=60000 HTTP/1.1\r\nHost: x\r\n{token}\r\n\r\n".encode())
        assert eventually(lambda: tls.alice.sees_listening(tls.bob), 20)
    assert eventually(lambda: not tls.alice.sees_listening(tls.bob), 20)


def test_a_connection_is_closed_as_tls_asks(tls):
    with UNVERIFIED.wrap_socket(connect(tls), suppress_ragged_eofs=False) as connection:
        connection.sendall(b"GET /api/health HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        assert rest_of(connection).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("body", [b"", b"x" * 2**21], ids=["short", "long"])
def test_a_plain_request_is_told_to_use_https(tls, body):
    response = httpx.post(f"http://127.0.0.1:{tls.port}/api/messages", content=body, trust_env=False)
    error = response.json()["error"]
    assert (response.status_code, error["code"]) == (400, "TLS_REQUIRED") and "https://" in error["message"]


@pytest.mark.parametrize("garbage", [b"\x00\xff" * 99, b"\x16" + b"\xff" * 99, b"\x16\x03\x01\x00\x08" + b"\x07" * 8])
def test_garbage_is_dropped_at_once(tls, garbage):
    with connect(tls) as connection:
        connection.settimeout(HEADER_SECONDS - 0.5)
        connection.sendall(garbage)
        assert b"HTTP" not in rest_of(connection)


def test_stalled_handshakes_hold_up_nobody_and_are_dropped(tls):
    hello, process = client_hello(), psutil.Process(tls.process.pid)
    with ExitStack() as stack:
        stalled = []
        for sent in (b"", hello[:1], hello[:50], hello, b"GET / HTTP/1.1\r\n") * 10:
            stalled.append(stack.enter_context(connect(tls)))
            stalled[-1].sendall(sent)
        began, ports = time.monotonic(), {connection.getsockname()[1] for connection in stalled}

        def held():
            return {each.raddr.port for each in process.net_connections() if each.raddr} & ports

        assert tls.healthy() and held() == ports
        assert eventually(lambda: not held(), HEADER_SECONDS + 10)
        assert time.monotonic() - began > HEADER_SECONDS / 2


def test_the_containers_health_check(tls, monkeypatch):
    for name, value in {"BIND": "0.0.0.0", "PORT": tls.port, "TLS": "auto"}.items():
        monkeypatch.setattr(health_check.settings, name, value)
    assert health_check.main() is None
    monkeypatch.setattr(health_check.settings, "TLS", "off")
    assert "HTTP 400" in health_check.main()
