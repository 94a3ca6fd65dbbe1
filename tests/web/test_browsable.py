"""The browsable API in Chromium."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import Error, expect

from tests.chromium import chromium

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)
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


def submit(page, operation, **fields):
    form = page.get_by_role("form", name=operation, exact=True)
    for name, value in fields.items():
        field = form.get_by_label(name, exact=True)
        field.select_option(str(value).lower()) if isinstance(value, bool) else field.fill(str(value))
    form.locator("button").click()
    return page.locator("#reply")


def test_an_error_keeps_the_form_and_a_reload_sends_nothing(page, alice, carol):
    failures = []
    page.on("console", lambda line: line.type == "error" and failures.append(line.text))
    page.goto("/api/")
    page.get_by_role("link", name="/api/calls", exact=True).click()
    assert page.locator(".navbar").evaluate("bar => getComputedStyle(bar).backgroundColor") == "rgb(44, 44, 44)"
    assert failures == []
    expect(submit(page, "call", to="nobody", subject="from a browser", body="two\nlines")).to_contain_text("404")
    expect(submit(page, "call", to="alice", also="carol, ")).to_contain_text("201 Created")
    page.reload()
    expect(page.locator(".request-info")).to_have_text("GET /api/calls")
    assert alice.bodies() == carol.bodies() == ["two\nlines"]


def test_a_form_whose_reply_was_lost_stores_nothing_twice(page, alice, bob):
    def lose_the_reply(route):
        headers = {name: route.request.headers[name] for name in ("content-type", "idempotency-key")}
        sign_in = {"auth": ("bob", bob.token), "headers": {**headers, "Sec-Fetch-Site": "same-origin"}}
        assert bob.http.post("/api/calls", content=route.request.post_data, **sign_in).status_code == 201
        route.abort()

    page.goto("/api/calls")
    page.route("**/api/calls", lose_the_reply, times=1)
    expect(submit(page, "call", to="alice", subject="once", body="once")).to_contain_text("No reply came")
    expect(submit(page, "call")).to_contain_text("201 Created")
    assert alice.bodies() == ["once"]


def test_raw_json_patches(page, alice):
    page.goto("/api/agents/me")
    page.get_by_text("Send raw JSON instead").click()
    expect(submit(page, "checkin", **{"Raw JSON": '{"status": "debugging"}'})).to_contain_text("PATCH")
    assert "debugging" in [agent["status"] for agent in alice.ok("GET", "/agents")["agents"]]


def test_a_file_is_uploaded_and_a_link_asks_for_its_id(page, alice, bob):
    content = b"\0\xff\r\n"
    page.goto("/api/attachments")
    page.get_by_label("file", exact=True).set_input_files({"name": "a b.bin", "mimeType": "x/y", "buffer": content})
    expect(reply := submit(page, "upload")).to_contain_text("201 Created")
    key = re.search(r'"id": (\d+)', reply.inner_text())[1]
    bob.call(alice, attachments=[int(key)])
    page.get_by_role("link", name="/api/attachments/:id").click()
    expect(page.get_by_label("attachmentId")).to_have_value("")
    expect(page.locator("#reply")).to_have_text("")
    with page.expect_download() as download:
        submit(page, "download", attachmentId=key)
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("a b.bin", content)


def test_a_route_with_an_id_reads_and_writes_the_thread_that_is_typed(page, alice, bob):
    thread = alice.call(bob, body="the first")["thread"]["id"]
    page.goto("/api/")
    page.get_by_role("link", name="/api/calls/:id/messages").click()
    expect(submit(page, "history", threadId=f"#{thread}")).to_contain_text("the first")
    expect(submit(page, "send-in-thread", body="the second")).to_contain_text("201 Created")
    assert [message["body"] for message in alice.history(thread)] == ["the first", "the second"]


def test_a_search_has_its_fields(page, alice, bob):
    alice.call(bob, body="a needle & more")
    page.goto("/api/search")
    expect(page.locator("#reply")).to_have_text("")
    expect(submit(page, "search", text="NEEDLE &", **{"from": "alice"})).to_contain_text("a needle & more")
    expect(page.get_by_label("text", exact=True)).to_have_value("NEEDLE &")


def test_an_ack_says_why_it_acked_nothing_and_how_to(page, alice, bob):
    message = alice.call(bob, body="never shown")["message"]
    page.goto("/api/cursor")
    expect(submit(page, "ack", messageIds=f"#{message['id']}")).to_contain_text("1 message was not acked")
    expect(submit(page, "ack", discard=True)).to_contain_text('"skipped": 0')
    assert page.get_by_role("alert").count() == 0 and bob.bodies() == []


def test_signing_out_makes_the_browser_forget_the_token(browser, server, bob):
    with browser.new_page(base_url=server.url) as page:
        page.goto(server.url.replace("://", f"://bob:{bob.token}@") + "/api/")
        assert page.goto("/api/inbox").status == 200
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading")).to_have_text("You have signed out")
        with pytest.raises(Error, match="ERR_INVALID_AUTH_CREDENTIALS"):
            page.goto("/api/inbox")


def test_markup_stays_text_and_nothing_counts_as_shown(page, alice, bob):
    alice.ok("PATCH", "/agents/me", json={"status": MARKUP})
    message = alice.call(bob, MARKUP, body=MARKUP, files=[{"name": MARKUP, "text": MARKUP}])["message"]
    page.goto("/api/snapshot")
    assert page.locator(".response-info").inner_text().count("<script>window.pwned=1</script>") == 5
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
