"""What a request may cost the server, tried on raw sockets."""

import json
import socket
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from tests.rig import COMMAND, Server, eventually

MIB = 2**20


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def head(route, token, *headers):
    return "\r\n".join([f"{route} HTTP/1.1", "Host: x", f"Authorization: Bearer {token}", *headers, "", ""]).encode()


def read_to_end(connection):
    data = b""
    with suppress(ConnectionError):
        while chunk := connection.recv(65536):
            data += chunk
    return data


def refusal_in(raw):
    top, _, body = raw.partition(b"\r\n\r\n")
    return int(top.split()[1]), json.loads(body)["error"]["code"]


@pytest.mark.parametrize("route", ["POST /api/messages", "POST /mcp", "POST /api/register"])
def test_a_declared_excess_is_refused_before_any_of_it_arrives(server, alice, route):
    with connect(server) as connection:
        connection.sendall(head(route, alice.token, f"Content-Length: {MIB + 1}"))
        assert refusal_in(read_to_end(connection)) == (413, "PAYLOAD_TOO_LARGE")


def test_an_upload_needs_a_token_before_its_body(server):
    with connect(server) as connection:
        connection.sendall(head("POST /api/attachments?name=a", "tl_wrong", f"Content-Length: {20 * MIB}"))
        assert refusal_in(read_to_end(connection)) == (401, "UNAUTHORIZED")


@pytest.mark.parametrize("framing", ["Transfer-Encoding: chunked", f"Content-Length: {1000 * MIB}"])
def test_an_endless_body_is_cut_off_within_a_few_mib(server, alice, framing):
    chunk, sent = b"10000\r\n" + b"x" * 0x10000 + b"\r\n", 0
    with connect(server) as connection, pytest.raises(ConnectionError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        connection.sendall(head("POST /api/messages", alice.token, framing))
        while sent < 200 * MIB:
            connection.sendall(chunk)
            sent += len(chunk)
    assert sent < 16 * MIB  # the kernel's receive buffer takes up to 6 of these


def test_the_limit_is_exact_also_when_chunked(alice, bob):
    request = json.dumps({"threadId": alice.thread_with(bob), "body": "fits"}).encode()
    for size, status in ((MIB, 201), (MIB + 1, 413)):
        for content in (request.ljust(size), iter([request.ljust(size)])):
            assert alice.http.post("/api/messages", content=content).status_code == status
    assert bob.bodies() == ["fits", "fits"]


def test_half_sent_requests_are_closed_and_a_parked_poll_is_not(server, alice, bob, pool):
    poll = pool.submit(bob.http.get, "/api/inbox?waitMs=60000", timeout=90)
    assert eventually(lambda: alice.sees_listening(bob))
    with connect(server) as silent, connect(server) as dripping, connect(server) as half_body:
        half_body.sendall(head("POST /api/messages", alice.token, "Content-Length: 100") + b"{")
        dripping.sendall(b"GET /api/health HTTP/1.1\r\nX-Slow: ")
        with pytest.raises(ConnectionError):
            for _ in range(120):
                dripping.sendall(b"x")
                time.sleep(0.5)
        assert read_to_end(silent) == b""
        assert refusal_in(read_to_end(half_body)) == (408, "REQUEST_TIMEOUT")
    alice.call(bob, body="still parked")
    assert poll.result().json()["messages"][0]["body"] == "still parked"


def test_one_agent_can_park_only_a_thousand_polls(own_server):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    greedy, other = own_server.agent(), own_server.agent()
    with ExitStack() as stack:
        polls = [stack.enter_context(connect(own_server)) for _ in range(1000)]
        for poll in polls:
            poll.sendall(head("GET /api/inbox?waitMs=60000", greedy.token, "Connection: close"))
        assert eventually(lambda: greedy.http.get("/api/inbox?waitMs=1").status_code == 429, 30)
        assert other.inbox(1)["messages"] == greedy.inbox()["messages"] == []
        other.call(greedy, body="for all")
        # The probe above may have held the last place for a moment.
        assert sum(b"for all" in read_to_end(poll) for poll in polls) >= 990
    assert greedy.http.get("/api/inbox?waitMs=1").status_code == 200


def test_the_rate_limit_says_when_to_come_back(tmp_path):
    server = Server(tmp_path, TRUNKLINE_RATE_LIMIT="2").start()
    try:
        alice, bob = server.agent(), server.agent()
        thread = alice.call(bob, body="one")["thread"]["id"]
        alice.send(thread, "two")
        refused = alice.http.post("/api/messages", json={"threadId": thread, "body": "three"})
        assert (refused.status_code, refused.json()["error"]["code"]) == (429, "RATE_LIMITED")
        assert 1 <= int(refused.headers["Retry-After"]) <= 60
        assert bob.bodies() == ["one", "two"] and bob.send(thread, "others still can")
    finally:
        server.kill()


def test_pipelined_requests_are_answered_in_order(server, alice):
    with connect(server) as connection:
        connection.sendall(
            head("GET /api/inbox?waitMs=50", alice.token) + head("GET /api/health", "", "Connection: close")
        )
        replies = read_to_end(connection)
    assert 0 < replies.index(b'"cursor"') < replies.index(b'{"ok":true}')


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http2_is_declined_and_the_body_kept(server, alice, bob, chunked):
    body = json.dumps({"note": "kept"}).encode()
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"]
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    content = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if chunked else body
    with connect(server) as connection:
        connection.sendall(
            head(f"POST /api/calls/{alice.thread_with(bob)}/hangup", alice.token, *offer, framing) + content
        )
        assert connection.recv(65536).startswith(b"HTTP/1.1 200")
    assert bob.bodies() == ["kept"]


def test_https_to_a_plain_port_is_told_so(server, alice):
    done = alice.cli("inbox", TRUNKLINE_URL=server.url.replace("http:", "https:"))
    assert done.returncode == 1 and "does not speak TLS" in done.err and "takes http://" in done.err


def test_endless_headers_are_cut_off(server):
    with connect(server) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /api/health HTTP/1.1\r\nX-Long: ")
        for _ in range(256):
            connection.sendall(b"x" * 65536)


@pytest.mark.parametrize(
    ("path", "query", "header"),
    [
        ("/api/agents", b"?a=\xff", "X-Plain: 1"),
        # Django's handler serves this route, and only Django reads the Content-Type.
        ("/api/attachments/1", b"?a=\xff", "X-Plain: 1"),
        ("/api/attachments/1", b"", "Content-Type: text/plain; charset*=none'en'%ff"),
    ],
)
def test_an_unreadable_query_or_content_type_is_no_500(server, alice, path, query, header):
    with connect(server) as connection:
        request = head(f"GET {path}", alice.token, header, "Connection: close")
        connection.sendall(request.replace(path.encode(), path.encode() + query))
        assert read_to_end(connection).split()[1] in (b"400", b"422")


@pytest.mark.parametrize("accept", ["*/*", "text/html"])
def test_a_form_with_too_many_fields_is_refused(server, alice, accept):
    form, headers = {f"f{number}": "x" for number in range(1100)}, {"Origin": server.url, "Accept": accept}
    assert alice.http.post("/api/calls", data=form, auth=("alice", alice.token), headers=headers).status_code == 422


@pytest.mark.skipif(sys.platform == "win32", reason="sets a limit of open files")
def test_a_server_that_runs_out_of_open_files_says_so_and_recovers(tmp_path):
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *COMMAND]
    server, log = Server(tmp_path, limited).start(), tmp_path / "server.log"
    try:
        alice = server.agent()
        alice.inbox()
        with ExitStack() as stack:
            for _ in range(400):
                with suppress(ConnectionError):
                    stack.enter_context(connect(server)).sendall(head("GET /api/inbox?waitMs=60000", alice.token))
            assert eventually(lambda: "too many open files" in log.read_text(), 30)
            assert alice.rpc("ping").status_code in (200, 503)
        assert eventually(lambda: alice.rpc("tools/list").status_code == 200, 30) and alice.inbox(1)["messages"] == []
    finally:
        server.kill()
