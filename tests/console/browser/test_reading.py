"""Live pages keep the reader's place, and text reads as it was written."""

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import PHONE, click, refresh, select, selected, top_of
from trunkline_admin.console.pages.conversation import LIVE_ROWS

pytestmark = pytest.mark.browser

LEFT_EDGES = """(element, words) => words.map((word) => {
    const text = document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode(), range = new Range();
    range.setStart(text, text.data.indexOf(word));
    range.setEnd(text, text.data.indexOf(word) + word.length);
    return range.getBoundingClientRect().left;
})"""


def write(agent, thread, count):
    return [agent.send(thread, f"line {number}")["id"] for number in range(count)]


def test_a_long_thread_stays_put_while_it_is_read_and_follows_at_its_end(page, caller, callee):
    thread = caller.thread_with(callee)
    sent = write(caller, thread, 55)
    page.goto(f"/calls/{thread}/")
    expect(page.locator(f"#m{sent[-1]}")).to_be_in_viewport()
    being_read = page.locator(f"#m{sent[7]}")
    being_read.scroll_into_view_if_needed()
    place = top_of(being_read)
    for _ in range(2):
        sent += write(callee, thread, 5)
        refresh(page)
        assert page.locator(f"#m{sent[-1]}").count() == 1 and top_of(being_read) == place

    click(page, "link", "New messages ↓")
    expect(page.locator("#news")).to_be_hidden()
    sent += write(callee, thread, LIVE_ROWS)
    refresh(page)
    expect(page.locator(f"#m{sent[-1]}")).to_be_in_viewport()
    assert page.locator(".message").count() == LIVE_ROWS

    click(page, "link", "First")
    expect(page.locator(".message").first).to_have_id(f"m{sent[0]}")


def test_a_thread_that_was_opened_at_a_message_goes_on_following(page, caller, callee):
    thread = caller.thread_with(callee)
    linked = write(caller, thread, 60)[40]
    page.goto(f"/messages/{linked}/")
    expect(page.locator(f"#m{linked}")).to_be_in_viewport()
    caller.send(thread, "news")
    refresh(page)
    expect(page.locator(f"#m{linked}")).to_be_in_viewport()
    click(page, "link", "New messages ↓")
    newest = caller.send(thread, "more news")["id"]
    refresh(page)
    expect(page.locator(f"#m{newest}")).to_be_in_viewport()


def test_selected_text_stays_selected_while_the_page_goes_on(page, caller, callee):
    thread = caller.call(callee, "worth a copy", body="copy me")["thread"]["id"]
    page.goto(f"/calls/{thread}/")
    select(page.locator(".body"))
    callee.ack(callee.inbox()["cursor"])
    callee.send(thread, "news")
    refresh(page)
    assert page.locator(".body").all_inner_texts() == ["copy me", "news"] and selected(page) == "copy me"

    page.goto("/")
    select(page.locator(f"#thread-{thread} bdi"))
    newer = caller.thread_with(callee)
    refresh(page)
    assert page.locator(f"#thread-{newer}").count() == 1 and selected(page) == "worth a copy"


def test_the_row_under_the_pointer_stays_there(page, caller, callee):
    older, newer = caller.thread_with(callee), caller.thread_with(callee)
    page.goto(f"/calls/?q={caller.name}")
    row = page.locator(f"#thread-{older}")
    row.hover()
    place = top_of(row)
    caller.send(older, "now the latest")
    newest = caller.thread_with(callee)
    refresh(page)
    assert top_of(row) == place and "1 message" in row.inner_text()
    expect(page.get_by_text("These rows keep their order")).to_be_visible()
    page.mouse.move(0, 0)
    refresh(page)
    order = page.locator("#rows tr").evaluate_all("rows => rows.map((row) => row.id)")
    assert order == [f"thread-{key}" for key in (newest, older, newer)]
    expect(page.get_by_text("These rows keep their order")).to_be_hidden()


def test_a_button_stays_under_the_pointer_when_the_page_grows_above_it(page, caller, hire):
    caller.ok("POST", "/leases", json={"name": "0/first"})
    page.goto("/")
    release = page.locator("#lease-rows li", has_text="0/first").get_by_role("link", name="Release")
    release.hover()
    place, height = top_of(release), page.locator("#live").bounding_box()["height"]
    caller.ok("PATCH", "/agents/me", json={"status": "a status that takes several lines " * 5})
    hire().call(caller, body="which puts it among the agents that are shown")
    refresh(page)
    assert page.locator("#live").bounding_box()["height"] != height and abs(top_of(release) - place) <= 1


@pytest.mark.parametrize("size", [{"width": 1000, "height": 700}, PHONE])
def test_the_composer_is_in_view_anywhere_in_a_thread(page, caller, callee, size):
    thread = caller.call(callee, body="a line\n" * 200)["thread"]["id"]
    page.set_viewport_size(size)
    page.goto(f"/calls/{thread}/")
    page.get_by_label("Write into this thread").fill("a long draft\n" * 40)
    for place in (0, 1_000, 100_000):
        page.evaluate("place => scrollTo(0, place)", place)
        expect(page.get_by_label("Write into this thread")).to_be_in_viewport(ratio=1)
        expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)


def test_right_to_left_text_keeps_its_word_order(page, caller, callee):
    words = ["הרצתי", "pytest", "בהצלחה"]
    thread = caller.call(callee, " ".join(words), body=f"an English line\n{' '.join(words)}")["thread"]["id"]
    places = {f"/calls/{thread}/": [".body", "h1 bdi"], f"/calls/?q={caller.name}": ["#rows .name bdi"]}
    for path, selectors in places.items():
        page.goto(path)
        for selector in selectors:
            first, second, third = page.locator(selector).evaluate(LEFT_EDGES, words)
            assert first > second > third, selector


def test_a_body_that_travelled_as_a_file_is_found_and_read(page, caller, callee):
    text = "the opening\n" + "filler line\n" * 20_000 + "the Haystack-Needle\n"
    upload = caller.ok("POST", "/attachments", 201, params={"name": "message.txt"}, content=text)["attachment"]
    caller.call(callee, bodyFile=upload["id"])
    page.goto("/messages/?q=haystack-needle")
    expect(page.locator("mark")).to_have_text(["Haystack-Needle"])
    page.locator("#rows .name").click()
    expect(page.locator(".body")).to_contain_text("the opening")
    click(page, "link", "Read all of it")
    expect(page.locator("mark")).to_be_in_viewport()
    last_part = page.locator(".body").text_content()
    click(page, "link", "First")
    expect(page.get_by_text("Part 1 of 2")).to_be_attached()
    assert page.locator(".body").text_content() + last_part == text


def test_crossed_messages_in_a_row_share_one_banner(page, caller, callee):
    thread = caller.call(callee, body="unread")["thread"]["id"]
    write(callee, thread, 15)
    page.goto(f"/calls/{thread}/")
    assert (page.locator(".crossed").count(), page.locator(".also-crossed").count()) == (1, 14)


def test_hits_are_marked_in_the_list_and_in_the_thread(page, caller, callee):
    thread = caller.call(callee, body="the Runner is\nbroken")["thread"]["id"]
    page.goto(f"/messages/?call={thread}&q=broken+runner")
    expect(page.locator("mark")).to_have_text(["Runner", "broken"])
    page.locator("#rows .name").click()
    expect(page.locator(".body mark")).to_have_text(["Runner", "broken"])
    refresh(page)
    assert page.locator(".body mark").count() == 2


def test_after_back_the_filters_say_what_the_list_shows(page, caller, callee):
    caller.thread_with(callee)
    page.goto(f"/calls/?q={caller.name}")
    page.get_by_role("searchbox").fill("something else")
    page.get_by_label("Filter: state").select_option("Ended")
    expect(page.get_by_text("No thread matches")).to_be_visible()
    page.go_back()
    expect(page.locator("#rows tr")).to_have_count(1)
    expect(page.get_by_label("Filter: state")).to_have_value("")
    expect(page.get_by_role("searchbox")).to_have_value(caller.name)
