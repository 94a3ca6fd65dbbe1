"""The person answers an agent from the console."""

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import click, refresh, top_of
from tests.console.support import answers_to, ask

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("empty_inbox")]


def test_a_question_shows_up_with_a_count_and_a_choice_ends_the_agents_wait(page, caller, pool):
    page.goto("/")
    expect(page).to_have_title("Overview · Trunkline")
    question = ask(caller, "Deploy now?", choices=["yes", "not  today"])
    waiting = pool.submit(answers_to, caller, question, 25_000)
    refresh(page)
    expect(page).to_have_title("(1) Overview · Trunkline")
    expect(page.locator("main section").first).to_contain_text("Deploy now?")
    click(page, "button", "not today")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    expect(page).to_have_title("Overview · Trunkline")
    assert waiting.result() == [("operator", "message", "not  today")]


def test_a_hidden_tab_still_counts(page, caller):
    page.goto("/leases/")
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    ask(caller, "Anyone there?")
    page.clock.fast_forward(20_000)
    expect(page).to_have_title("(1) Leases · Trunkline")


def test_a_reply_that_is_being_typed_outlasts_new_mail_and_a_reload(page, caller, callee):
    question = ask(caller, "Which region?")
    page.goto("/")
    box = page.get_by_label(f"Reply to #{question['id']}")
    box.fill("eu-west,\nas before")
    ask(callee, "And me?")
    refresh(page)
    expect(page.locator("#needs-rows li")).to_have_count(2)
    expect(box).to_be_focused()
    expect(box).to_have_value("eu-west,\nas before")
    page.reload()
    box.press("Control+Enter")
    expect(page.locator("#needs-rows li")).to_have_count(1)
    assert answers_to(caller, question) == [("operator", "message", "eu-west,\nas before")]


def test_a_question_that_is_withdrawn_during_the_reply_loses_no_words(page, caller, faults):
    question = ask(caller, "Never mind soon")
    page.goto("/")
    page.get_by_label(f"Reply to #{question['id']}").fill("a long thought")
    caller.ok("POST", f"/questions/{question['id']}/cancel", json={})
    refresh(page)
    expect(page.locator("#needs-rows .gone")).to_be_visible()
    click(page, "button", "Reply")
    expect(page.get_by_role("alert")).to_contain_text("withdrawn")
    expect(page.get_by_label("Your reply")).to_have_value("a long thought")
    assert "404" in faults.pop()


def test_the_second_half_of_a_double_click_does_not_answer_the_next_question(page, caller, callee):
    first, second = (ask(agent, "Sure?", subject="same", choices=["yes"]) for agent in (caller, callee))
    page.goto("/")
    click(page, "button", "yes")
    expect(page.locator("#needs-rows li")).to_have_count(1)
    page.wait_for_load_state()
    page.get_by_role("button", name="yes").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    refresh(page)
    assert (len(answers_to(caller, first)), answers_to(callee, second)) == (1, [])
    click(page, "button", "yes")
    assert answers_to(callee, second, 25_000) == [("operator", "message", "yes")]


def test_the_person_starts_a_thread_and_answers_in_it(page, console, caller, callee):
    page.goto(console.page_of(caller))
    click(page, "link", "Write to it")
    expect(page.get_by_label("To", exact=True)).to_have_value(caller.name)
    page.get_by_label("To", exact=True).fill(f"{caller.name.upper()}, {callee.name}")
    page.get_by_label("Subject").fill("standup")
    page.get_by_label("Message").fill("How is it going?\n" * 40)
    click(page, "button", "Send")
    expect(page.get_by_role("heading", level=1)).to_contain_text("standup")
    (opening,) = caller.inbox()["messages"]
    assert (opening["sender"], opening["kind"], [opening["body"]]) == ("operator", "message", callee.bodies())

    question = ask(caller, "May I go on?", replyTo=opening["id"], choices=["go on"])
    refresh(page)
    choice = page.get_by_role("button", name="go on")
    choice.hover()
    place = top_of(choice)
    callee.send(opening["threadId"], "All done here.")
    refresh(page)
    assert top_of(choice) == place
    choice.click()
    expect(page.locator(".message").last).to_contain_text(f"in reply to #{question['id']}")
    click(page, "button", "Dismiss")
    expect(page.get_by_role("status")).to_contain_text("Dismissed")
    expect(page).to_have_title(f"#{opening['threadId']} standup · Trunkline")
    assert answers_to(caller, question) == [("operator", "message", "go on")]


def test_one_click_dismisses_the_listed_mail_and_leaves_questions_and_newer_mail(page, caller):
    thread = ask(caller, "May I?")["threadId"]
    for step in range(3):
        caller.send(thread, f"step {step}")
    page.goto("/")
    caller.send(thread, "not yet on the page")
    click(page, "button", "Dismiss the 3 that need no answer")
    expect(page.locator("#needs-rows .body")).to_have_text(["May I?", "not yet on the page"])
