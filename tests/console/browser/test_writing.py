"""What the person writes is kept until it is sent, and is sent once."""

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import click, refresh
from tests.console.support import Console, console_events

pytestmark = pytest.mark.browser

CODE = "\nif a < b && c:\n\tprint('  two  spaces ')\n\n    done\n"


@pytest.fixture
def thread(page, caller, callee):
    thread = caller.thread_with(callee)
    page.goto(f"/calls/{thread}/")
    return thread


@pytest.fixture
def composer(page):
    return page.get_by_label("Write into this thread")


def test_a_message_rings_the_members_once_and_keeps_its_line_ends(page, thread, composer, exchange, callee, pool):
    parked = pool.submit(callee.inbox, 25_000)
    composer.fill(CODE)
    page.get_by_role("button", name="Send").dblclick()
    expect(page.locator(".message.operator")).to_be_visible()
    (message,) = parked.result()["messages"]
    assert (message["sender"], message["kind"], message["body"]) == ("operator", "system", CODE)
    assert callee.bodies() == [CODE] and console_events(exchange)[-1] == ("say", "ok")


def test_a_draft_outlasts_a_refresh_and_a_visit_elsewhere_until_it_is_sent(page, thread, composer, caller, callee):
    composer.fill("half a thought")
    caller.send(thread, "news")
    refresh(page)
    expect(page.locator(".body")).to_have_text(["news"])
    expect(composer).to_be_focused()
    page.goto(f"/calls/{caller.thread_with(callee)}/")
    expect(composer).to_have_value("")
    page.goto(f"/calls/{thread}/")
    expect(composer).to_have_value("half a thought")
    composer.press("Control+Enter")
    expect(page.locator(".body")).to_have_text(["news", "half a thought"])
    expect(composer).to_have_value("")
    page.go_back()
    page.goto(f"/calls/{thread}/")
    expect(composer).to_have_value("")


@pytest.mark.parametrize("was_stored", [False, True])
def test_a_send_that_got_no_reply_can_be_sent_again(page, thread, composer, console, callee, was_stored):
    def lose_the_reply(route):
        if was_stored:
            kind = {"Content-Type": route.request.headers["content-type"]}
            assert console.http.post(route.request.url, content=route.request.post_data, headers=kind).is_success
        route.abort("aborted")

    composer.fill("only once")
    page.route(lambda url: url == page.url, lose_the_reply, times=1)
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Send").click(no_wait_after=True)
    assert callee.bodies() == ["only once"] * was_stored
    if was_stored:
        page.reload()
    page.clock.fast_forward(1_000)
    with page.expect_navigation():
        click(page, "button", "Send")
    expect(composer).to_have_value("")
    assert callee.bodies() == ["only once"]


def test_a_form_that_is_sent_again_after_back_acts_once(page, exchange, faults):
    page.goto("/invites/new")
    for title in ("Invite for only-one", "That was shown once"):
        page.get_by_label("Name").fill("only-one")
        page.clock.fast_forward(1_000)
        click(page, "button", "Make the invite")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        page.go_back()
    assert len(exchange.query("SELECT id FROM phonebook_invite WHERE pinned_name = 'only-one'")) == 1
    assert "410" in faults.pop()


def test_a_message_of_only_spaces_is_refused(page, thread, composer, callee, faults):
    composer.fill(" \n\t ")
    click(page, "button", "Send")
    expect(page.get_by_role("alert")).to_contain_text("the message is blank")
    assert callee.bodies() == [] and "422" in faults.pop()


def test_two_consoles_on_one_host_keep_their_own_sessions(page, console, exchange):
    page = page.context.new_page()  # one that may leave the first console
    with Console(exchange) as second:
        for address in (second.link, console.url, second.url):
            page.goto(address)
            expect(page).to_have_title("Overview · Trunkline")
        page.close()


def test_what_is_typed_before_the_scripts_have_come_stays(page, caller, callee, composer):
    address, held = f"/calls/{caller.thread_with(callee)}/", []
    page.route("**/forms.js", lambda route: held.append(route))
    with page.expect_request("**/forms.js"):
        page.goto(address, wait_until="commit")
    composer.fill("a quick start")
    held.pop().continue_()
    page.unroute("**/forms.js")
    page.wait_for_load_state()
    expect(composer).to_have_value("a quick start")
    page.reload()
    expect(composer).to_have_value("a quick start")
