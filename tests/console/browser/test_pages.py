"""Each page of the console, in a real Chromium."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import click
from tests.console.support import Console, ask, console_events, link_to
from tests.rig import eventually

pytestmark = pytest.mark.browser

MARKUP = (
    '"\'></title></textarea><img class="planted" src=x onerror="window.planted=1"><script>window.planted=1</script>'
)
CODE = "\nif a < b && c:\n\tprint('  two  spaces ')\n\n    done\n"


def test_an_invite_gives_a_line_that_joins(page, exchange):
    page.goto("/")
    click(page, "link", "Invite an agent")
    page.get_by_label("Name").fill("invited")
    click(page, "button", "Make the invite")
    line = page.locator("#secret").inner_text()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    click(page, "button", "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == line
    joined = exchange.run(*shlex.split(line)[1:])
    assert joined.returncode == 0 and "as invited" in joined.out, joined.err
    click(page, "link", "Done")
    expect(page.get_by_role("row", name="for invited")).to_contain_text("used by invited")


def test_a_thread_reads_as_a_conversation(page, caller, callee):
    opened = caller.call(callee, "a conversation", body=CODE)
    thread = opened["thread"]["id"]
    callee.ack(callee.inbox()["cursor"])
    patch = caller.send(thread, "the patch", files=[{"name": "fix.patch", "text": CODE}])["id"]
    callee.inbox()
    callee.send(thread, "written blind")
    page.goto("/")
    click(page, "link", "Threads")
    click(page, "link", f"#{thread} a conversation")
    receipts = [f"{callee.name}: acked", f"{callee.name}: shown", f"{caller.name}: queued"]
    expect(page.locator(".receipt")).to_have_text(receipts)
    assert page.locator(".body").first.inner_text() == CODE
    expect(page.locator(".crossed")).to_have_text([f"Crossed: may not have read #{patch} from {caller.name}"])
    with page.expect_download() as download:
        page.get_by_role("link", name="fix.patch").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("fix.patch", CODE.encode())

    page.get_by_label("Search this thread").fill("BLIND")
    page.keyboard.press("Enter")
    expect(page.locator(".excerpt")).to_have_text(["written blind"])
    page.get_by_label("Filter: kind").select_option("With files")
    expect(page.get_by_text("No message matches")).to_be_visible()


def test_pause_resume_and_revoke(page, exchange, caller, callee):
    def send():
        return caller.http.post("/api/messages", json={"threadId": thread, "body": "hello"})

    thread = caller.thread_with(callee)
    page.goto(f"/agents/?q={caller.name}")
    click(page, "link", caller.name)
    click(page, "link", "Pause")
    page.get_by_label("Reason").fill("it loops")
    click(page, "button", "Pause")
    expect(page.get_by_role("status")).to_have_text(f"Paused {caller.name}.")
    assert send().status_code == 403 and "it loops" in send().text
    click(page, "button", "Resume")
    expect(page.get_by_role("status")).to_have_text(f"Resumed {caller.name}.")
    assert send().status_code == 201
    click(page, "link", "Revoke")
    click(page, "button", "Revoke for good")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{caller.name} revoked")
    assert send().status_code == 401
    assert console_events(exchange)[-3:] == [("pause", "ok"), ("resume", "ok"), ("revoke", "ok")]


def test_the_front_page_refreshes_itself_and_says_when_it_cannot(browser, own_server, pool):
    ann, ben = own_server.agent("ann"), own_server.agent("ben")
    with Console(own_server) as console, browser.new_page() as page:
        page.goto(console.link)
        expect(page.get_by_role("heading", level=1)).to_have_text("Nobody is stuck")
        parked = pool.submit(ann.inbox, 29_000)
        assert eventually(lambda: ben.sees_listening(ann), 30)
        ann.call(ben, "news", body="hello")
        ann.ok("POST", "/leases", json={"name": "ci/runner"})
        tiles = ["1 of 2 listening", "1 unacked message", "1 open thread", "1 lease held"]
        expect(page.locator(".tiles a")).to_have_text(tiles)
        expect(page.locator("#agents tbody tr").first).to_contain_text(re.compile(r"ben.*#1 from ann", re.DOTALL))
        expect(page.locator("#traffic rect:not(.none)")).to_have_text(["1 message"])
        expect(page.get_by_text("No server is running")).to_be_hidden()
        ben.send(1, "enough")
        parked.result()
        console.process.kill()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_markup_stays_text_and_every_page_fits_a_narrow_screen(page, console, caller, callee, empty_inbox):
    question = ask(caller, MARKUP, subject=MARKUP, choices=[MARKUP[:100]])
    caller.ok("PATCH", "/agents/me", json={"status": MARKUP})
    caller.ok("POST", "/leases", json={"name": MARKUP, "note": MARKUP})
    thread = caller.call(callee, MARKUP, body=MARKUP, files=[{"name": MARKUP, "text": MARKUP}])["thread"]["id"]
    agent = console.page_of(caller)
    console.post(f"{agent}pause", reason=MARKUP)
    copies = {
        f"/calls/{thread}/": 3,
        agent: 5,
        f"/agents/?q={caller.name}": 1,
        f"/calls/?q={caller.name}": 1,
        f"/messages/?call={thread}": 2,
        f"/leases/?q={caller.name}": 2,
        link_to(console.get(agent), "Release"): 1,
        f"/calls/{question['threadId']}/": 2,
        "/machines/": 0,
        "/": 5,
    }
    page.set_viewport_size({"width": 360, "height": 700})
    for path, count in copies.items():
        page.goto(path)
        assert page.locator("main").text_content().count(MARKUP) >= count, path
        assert page.locator(".planted").count() == 0 and page.evaluate("window.planted") is None, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.goto(f"/messages/?call={thread}")
    page.get_by_role("searchbox").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".excerpt mark")).to_have_text(MARKUP.split())
    expect(page.get_by_role("searchbox")).to_have_value(MARKUP)


def test_the_theme_follows_the_system_until_it_is_toggled(page):
    def is_dark():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    page.goto("/")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Toggle theme").click()
    page.reload()
    assert not is_dark()
