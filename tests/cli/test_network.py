"""The client behind a faulty proxy."""

import re
import time
from email.utils import formatdate

import pytest

from tests.cli.support import PATIENCE, finish, out, refusal, wait_until_listening
from tests.proxy import Proxy, bad_gateway, cut_reply, drop_reply, drop_request, go_silent, html_page, rewrite
from tests.rig import eventually, free_port
from trunkline import Phone, TrunklineError
from trunkline.transport import connection, network

FAULTS = {
    "dropped": drop_request,
    "lost": drop_reply,
    "cut": cut_reply,
    **{str(status): html_page(status) for status in (429, 502, 503, 504)},
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_every_write_is_retried_and_stored_once(alice, bob, proxy, phone_of, fault):
    phone = phone_of(alice, proxy.url)
    proxy.then(*[fault, None] * 3)
    thread = phone.call("bob", "s", "one")["thread"]["id"]
    phone.send("two", thread=thread)
    phone.hangup(thread, "three")
    assert bob.bodies() == ["one", "two", "three"] and len(proxy.requests) == 6


def test_the_same_words_sent_twice_are_two_messages(alice, bob, phone_of):
    thread, phone = alice.thread_with(bob), phone_of(alice)
    for key in (None, None, f"deploy-{thread}", f"deploy-{thread}"):
        phone.send("again", thread=thread, key=key)
    assert bob.bodies() == ["again"] * 3


def test_retry_after_is_honoured_or_reported(alice, proxy, phone_of):
    phone = phone_of(alice, proxy.url)
    proxy.then(html_page(429, {"Retry-After": 1}), None, html_page(429, {"Retry-After": 3600}))
    phone.checkin()
    assert proxy.requests[1].at - proxy.requests[0].at >= 1
    with pytest.raises(TrunklineError, match="429"):
        phone.checkin()
    assert len(proxy.requests) == 3


def test_retries_end_and_say_that_the_send_may_be_stored(alice, bob, proxy, phone_of):
    proxy.choose = lambda request: bad_gateway
    with pytest.raises(TrunklineError, match=r"HTTP 502 Bad Gateway.*may have been stored") as raised:
        phone_of(alice, proxy.url, retry_seconds=1).call("bob", "s", "hi")
    assert raised.value.code == "BAD_REPLY" and "<" not in raised.value.message and len(proxy.requests) > 1


@pytest.mark.parametrize("status", [200, 301, 403, 500])
def test_a_page_that_is_not_ours_gives_one_line(alice, proxy, status):
    proxy.then(html_page(status, {"Location": f"{proxy.url}/login"}))
    message = refusal(alice.cli("inbox", TRUNKLINE_URL=proxy.url))
    assert f"HTTP {status}" in message and "<" not in message and len(proxy.requests) == 1


def test_another_services_json_gives_one_line(alice, proxy):
    proxy.then(lambda exchange: exchange.answer(b'HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n{"ok":true}'))
    assert "lacks cursor, messages, more" in refusal(alice.cli("inbox", TRUNKLINE_URL=proxy.url))


def test_a_bad_token_is_not_retried(alice, proxy):
    assert "UNAUTHORIZED" in refusal(alice.cli("listen", TRUNKLINE_URL=proxy.url, TRUNKLINE_TOKEN="tl_wrong"))
    assert len(proxy.requests) == 1


def test_no_server_at_the_first_try_is_not_retried(alice, phone_of, monkeypatch):
    monkeypatch.setattr(connection.time, "sleep", lambda seconds: pytest.fail("it paused to try again"))
    with pytest.raises(TrunklineError, match="trunkline serve") as raised:
        phone_of(alice, f"http://127.0.0.1:{free_port()}").send("hi", to="bob")
    assert "stored" not in raised.value.message


def test_register_is_never_retried_and_names_the_way_out(server, proxy):
    proxy.then(drop_reply)
    with pytest.raises(TrunklineError, match="trunkline admin rotate lost-reply"):
        Phone.register(proxy.url, "lost-reply", server.secret("invite"))
    assert len(proxy.requests) == 1


def test_listen_notices_a_silent_connection(alice, bob, proxy, phone_of, monkeypatch):
    monkeypatch.setattr(connection, "WINDOW_SECONDS", 0.1)
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 1)
    alice.call(bob, body="at last")
    proxy.then(go_silent)
    assert phone_of(bob, proxy.url).listen(PATIENCE)["messages"][0]["body"] == "at last"


def test_listen_outlasts_an_outage_that_ends_other_requests(alice, bob, proxy, phone_of):
    alice.call(bob, body="at last")
    over = time.monotonic() + 2.1
    proxy.choose = lambda request: bad_gateway if request.at < over else None
    assert phone_of(bob, proxy.url, retry_seconds=2).listen(PATIENCE)["messages"][0]["body"] == "at last"


def test_an_outage_that_outlasts_listen_is_an_error_and_not_a_quiet_line(bob, proxy, phone_of):
    proxy.choose = lambda request: drop_request
    with pytest.raises(TrunklineError, match="no answer"):
        phone_of(bob, proxy.url, retry_seconds=0.2).listen(PATIENCE)


def test_a_proxy_that_cuts_every_long_poll_is_no_outage(alice, bob, proxy, phone_of, pool):
    proxy.choose = lambda request: None if "waitMs=0" in request.target else html_page(504)
    ring = pool.submit(phone_of(bob, proxy.url, retry_seconds=0.2).listen, PATIENCE)
    assert eventually(lambda: len(proxy.requests) > 24, PATIENCE)
    alice.call(bob, body="still there")
    assert ring.result(PATIENCE)["messages"][0]["body"] == "still there"


def test_ack_all_prints_in_full_what_a_lost_reply_held(alice, bob, proxy):
    body = "never printed " * 100
    alice.call(bob, body=body)
    proxy.then(drop_reply)
    assert f"| {body}" in out(bob.cli("ack", "--all", TRUNKLINE_URL=proxy.url))


def test_a_url_with_a_path_prefix_works(server, alice):
    dora = server.agent()
    with Proxy(server.url, prefix="/tools/phone") as proxy:
        ring = dora.background("listen", TRUNKLINE_URL=f"{proxy.url}/")
        wait_until_listening(alice, dora)
        out(alice.cli("call", dora.name, "--subject", "s", "-m", "-", stdin=b"\xff", TRUNKLINE_URL=proxy.url))
        assert "came as a file" in finish(ring)


def test_a_message_ages_by_the_servers_clock(alice, bob, proxy):
    alice.call(bob, body="old")
    later = formatdate(time.time() + 2.5 * 3600, usegmt=True).encode()
    proxy.then(rewrite(lambda raw: re.sub(rb"(?i)(?<=\ndate: )[^\r]*", later, raw)))
    assert out(bob.cli("inbox", TRUNKLINE_URL=proxy.url))[0].endswith(' (2h ago) "topic"')


def test_the_environments_proxy_carries_the_request(server, alice):
    with Proxy(server.url, prefix="http://phone.invalid") as proxy:
        via = f"http://127.0.0.1:{proxy.server_address[1]}"
        assert out(alice.cli("inbox", TRUNKLINE_URL="http://phone.invalid", HTTP_PROXY=via)) == ["no voicemail"]


def test_the_environments_proxy_is_for_other_machines_only(monkeypatch):
    monkeypatch.setenv("http_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "near.invalid")
    assert network.proxy_for("http://far.invalid:4747") == "http://127.0.0.1:3128"
    for host in ("near.invalid", "localhost", "127.0.0.1", "[::1]"):
        assert network.proxy_for(f"http://{host}:4747") is None


@pytest.mark.parametrize(
    ("no_proxy", "inside", "outside"),
    [
        ("localhost,192.0.2.0/25", "192.0.2.127", "192.0.2.128"),
        (" a.invalid , 192.0.2.9/24 ", "192.0.2.1", "b.invalid"),
        ("192.0.2.0/99,198.51.100.0/24", "198.51.100.1", "192.0.2.1"),
        ("192.0.2.0/24 2001:db8:a::/48", "[2001:DB8:a::1]", "[2001:db8:b::1]"),
        ("[2001:db8::]/32", "[2001:db8::1]", "192.0.2.1"),
        ("2001:db8::1", "[2001:db8:0::1]", "[2001:db8::2]"),
    ],
)
def test_a_range_in_no_proxy_covers_just_its_addresses(monkeypatch, no_proxy, inside, outside):
    monkeypatch.setenv("http_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert network.proxy_for(f"http://{inside}:4747") is None
    assert network.proxy_for(f"http://{outside}:4747") == "http://127.0.0.1:3128"


def test_in_codexs_sandbox_an_error_says_to_use_the_mcp_tools(alice, proxy):
    sandbox, nowhere = {"CODEX_SANDBOX_NETWORK_DISABLED": "1"}, f"http://127.0.0.1:{free_port()}"
    assert out(alice.cli("inbox", **sandbox)) == ["no voicemail"]
    assert "MCP tools" in refusal(alice.cli("listen", TRUNKLINE_URL=nowhere, **sandbox))
    assert "MCP tools" not in refusal(alice.cli("listen", TRUNKLINE_URL=nowhere))
    proxy.then(html_page(403))
    assert "MCP tools" in refusal(alice.cli("listen", TRUNKLINE_URL=proxy.url, **sandbox)) and len(proxy.requests) == 1
