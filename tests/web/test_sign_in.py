"""The browsable API, by its HTTP. test_browsable.py has the real browser."""

import httpx
import pytest

PAGE = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


@pytest.fixture
def browser(server, bob):
    with httpx.Client(base_url=server.url, auth=("bob", bob.token), headers=PAGE, trust_env=False) as client:
        yield client


def test_only_a_browser_is_asked_to_sign_in(server):
    for headers, scheme in ((PAGE, "Basic"), ({}, "Bearer")):
        reply = httpx.get(f"{server.url}/api/inbox", headers=headers, trust_env=False)
        assert reply.status_code == 401 and reply.headers["WWW-Authenticate"].startswith(scheme)


def test_the_name_must_be_the_tokens(browser, bob):
    assert browser.get("/api/agents", auth=("Bob", f" {bob.token} ")).status_code == 200
    assert browser.get("/api/agents", auth=("alice", bob.token)).status_code == 401


def test_every_route_has_a_page(browser, server):
    paths = browser.get("/api/schema?format=json").json()["paths"]
    for path in ["/api/", *paths]:
        page = browser.get(
            path.replace("{threadId}", "1").replace("{messageId}", "1").replace("{attachmentId}", "99999")
        )
        assert page.status_code in (200, 404, 422) and "Trunkline API" in page.text, path
        assert page.headers["X-Frame-Options"] == "DENY"


@pytest.mark.parametrize("suffix", ["", "&format=json"])
def test_looking_shows_nothing_and_never_waits(browser, alice, bob, suffix):
    assert browser.get(f"/api/inbox?waitMs=60000{suffix}").status_code == 200
    message = alice.call(bob, body="peeked at")["message"]
    for route in ("inbox", "snapshot", f"messages/{message['id']}", f"calls/{message['threadId']}/messages"):
        assert "peeked at" in browser.get(f"/api/{route}?x=1{suffix}").text
    assert alice.history(message["threadId"])[0]["receipts"] == {"bob": "queued"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Referer": "http://evil.example/"},
        {},
    ],
)
def test_another_origin_can_do_nothing(browser, alice, headers):
    fields = {"to": "alice", "subject": "s", "body": "forged"}
    as_text = {
        "content": '{"to": "alice", "subject": "s", "body": "forged"}',
        "headers": {**headers, "Content-Type": "text/plain"},
    }
    assert browser.post("/api/calls", data=fields, headers=headers).status_code == 403
    assert browser.post("/api/calls", **as_text).status_code == 403
    assert alice.bodies() == []


def test_browsing_is_no_sign_of_life(browser, alice, bob):
    def last_seen():
        return next(agent["lastSeenAt"] for agent in alice.ok("GET", "/agents")["agents"] if agent["name"] == "bob")

    before = last_seen()
    for path in ("/api/", "/api/inbox", "/api/messages", "/api/agents?format=json"):
        assert browser.get(path).status_code == 200
    assert last_seen() == before
    bob.inbox()
    assert last_seen() > before


def test_the_sign_in_is_no_good_for_mcp_and_no_other_origin_is_let_in(browser):
    assert browser.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).status_code == 401
    preflight = browser.options("/api/calls", headers={"Origin": "http://evil.example"})
    assert "access-control-allow-origin" not in preflight.headers


def test_a_form_of_our_own_sends(browser, server, alice, bob):
    form = {"threadId": f"#{bob.thread_with(alice)}", "to": "", "replyTo": "", "body": " from a form "}
    assert browser.post("/api/messages", data=form, headers={"Origin": server.url}).status_code == 201
    assert alice.bodies() == [" from a form "]
