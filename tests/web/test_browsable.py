"""The browsable API in Chromium."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.chromium import chromium

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="window.pwned=1"></pre><script>window.pwned=1</script>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server, bob):
    with browser.new_context(
        base_url=server.url, http_credentials={"username": "bob", "password": bob.token}
    ) as context:
        yield context.new_page()


def test_signing_in_and_sending_through_the_form(page, alice, bob):
    failures = []
    page.on("console", lambda line: line.type == "error" and failures.append(line.text))
    page.goto("/api/")
    page.get_by_role("link", name="/api/calls", exact=True).click()
    assert page.locator(".navbar").evaluate("bar => getComputedStyle(bar).backgroundColor") == "rgb(44, 44, 44)"
    form = page.locator("#post-object-form")
    for name, text in (("to", "alice"), ("subject", "from a browser"), ("body", "hello")):
        form.locator(f"[name={name}]").fill(text)
    form.get_by_role("button", name="POST").click()
    expect(page.locator(".response-info")).to_contain_text("201 Created")
    assert alice.bodies() == ["hello"] and failures == []


def test_the_raw_form_patches(page, alice):
    page.goto("/api/agents/me")
    page.locator("#put-generic-content-form textarea").fill('{"status": "debugging"}')
    page.get_by_role("button", name="PATCH").click()
    expect(page.locator(".request-info")).to_contain_text("PATCH")
    assert "debugging" in [agent["status"] for agent in alice.ok("GET", "/agents")["agents"]]


def test_markup_stays_text_and_nothing_counts_as_shown(page, alice, bob):
    alice.ok("PATCH", "/agents/me", json={"status": MARKUP})
    message = alice.call(bob, MARKUP, body=MARKUP, files=[{"name": MARKUP, "text": MARKUP}])["message"]
    page.goto("/api/snapshot")
    assert page.locator(".response-info").inner_text().count("<script>window.pwned=1</script>") == 4
    assert page.locator("#content img").count() == 0 and page.evaluate("window.pwned") is None
    assert alice.history(message["threadId"])[0]["receipts"] == {"bob": "queued"}


def test_a_page_on_another_port_cannot_use_the_sign_in(page, server, alice, tmp_path):
    fields = "".join(f'<input name="{name}" value="alice">' for name in ("to", "subject", "body"))
    (tmp_path / "index.html").write_text(f'<form method="post" action="{server.url}/api/calls">{fields}<button>go')
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        assert page.goto("/api/inbox").status == 200
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        read = "url => fetch(url, {credentials: 'include'}).then(reply => reply.text(), () => 'blocked')"
        assert page.evaluate(read, f"{server.url}/api/inbox") == "blocked"
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("FORBIDDEN")
        page.close()
        other.shutdown()
    assert alice.bodies() == []
