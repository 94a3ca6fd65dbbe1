"""The console in a real Chromium, on PostgreSQL, with an agent on each of two servers."""

import pytest
from playwright.sync_api import expect

from tests.chromium import chromium
from tests.cluster.cluster import park
from tests.console.browser.support import click
from tests.console.support import Console, answers_to, ask

pytestmark = [pytest.mark.cluster, pytest.mark.browser]
expect.set_options(timeout=30_000)


def send(page, fields, outcome):
    for label, text in fields.items():
        page.get_by_label(label, exact=True).fill(text)
    click(page, "button", "Send")
    expect(page.get_by_role("status")).to_have_text(outcome)


def test_a_person_sees_answers_and_searches_across_two_servers(cluster, alice, bob, pool):
    question = ask(alice, "Deploy now?", choices=["yes", "no"])
    answer = park(pool, alice, lambda agent: answers_to(agent, question, 60_000))
    mail = park(pool, bob, lambda agent: agent.inbox(60_000))
    with Console(cluster.two) as console, chromium() as browser, browser.new_page(base_url=console.url) as page:
        page.goto(console.link)
        expect(page).to_have_title("(1) Overview · Trunkline")
        expect(page.locator("#agents tr", has_text=bob.name).locator(".badge")).to_have_text(["listening"])
        click(page, "button", "yes")
        assert answer.result() == [("operator", "message", "yes")]

        click(page, "link", "Start a thread")
        fields = {"To": f"{alice.name} {bob.name}", "Subject": "both", "Message": "Report, please"}
        send(page, fields, "Sent.")
        (opening,) = mail.result()["messages"]
        page.go_back()
        send(page, fields, "That had gone through already, so it was not done again.")
        alice.send(opening["threadId"], "der ÄRGER\n  ist vorbei")
        bob.send(opening["threadId"], "ist der Ärger vorbei?", files=[{"name": "ist.log", "text": "x"}])
        expect(page.locator(".message header b")).to_have_text(["operator", alice.name, bob.name])

        for query, found in (('"ärger ist"', 1), ("vorbei ärger", 2), ("IST.LOG", 1), ("vorbei nie", 0)):
            assert page.goto(f"/messages/?q={query}").ok and page.locator("#rows tr").count() == found, query
        for section in ("agents", "calls", "leases", "machines", "invites"):
            assert page.goto(f"/{section}/?q=member").ok, section
