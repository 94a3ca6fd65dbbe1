"""A signed-in session: through a forwarded port, and at its end."""

import sys

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import click, refresh
from tests.console.support import Console, forwarded
from tests.rig import Server

pytestmark = pytest.mark.browser

# The command, with a clock that is ahead by the days in a file.
AHEAD = """
import pathlib, sys, time
from trunkline_site.entry import main
real = time.time
time.time = lambda: real() + 86400 * float(pathlib.Path("days").read_text() or 0)
main(sys.argv[1:])
"""


@pytest.fixture
def stranger(browser):
    """A page of a browser that is signed in nowhere."""
    with browser.new_context() as context:
        context.clock.install()
        yield context.new_page()


def test_through_a_forwarded_port_a_person_signs_in_reads_and_writes(stranger, exchange, console, caller, callee):
    thread = caller.thread_with(callee)
    link = exchange.run("admin", "console", "--port", console.port).out.strip()
    with forwarded(console.port) as port:
        near, asked = f"http://localhost:{port}", []
        stranger.on("request", lambda request: asked.append(request.url))
        stranger.goto(link.replace(console.url, near))
        click(stranger, "link", "Threads")
        click(stranger, "link", f"#{thread} topic")
        stranger.get_by_label("Write into this thread").fill("from afar")
        click(stranger, "button", "Send")
        expect(stranger.locator(".body")).to_have_text(["from afar"])
        caller.send(thread, "heard")
        expect(stranger.locator(".body")).to_have_text(["from afar", "heard"])
        assert [url for url in asked if not url.startswith(f"{near}/")] == []
        click(stranger, "button", "Sign out")
        expect(stranger.get_by_role("heading")).to_have_text("You have signed out")
    assert callee.bodies() == ["from afar", "heard"]


def test_a_session_ends_a_week_after_its_last_action_and_the_draft_outlives_it(stranger, exchange, caller, callee):
    ahead = Server(exchange.folder, [sys.executable, "-c", AHEAD], TRUNKLINE_DB=exchange.env["TRUNKLINE_DB"])
    days, composer = exchange.folder / "days", stranger.get_by_label("Write into this thread")

    def is_signed_in_after(count):
        days.write_text(str(count))
        refresh(stranger)
        return stranger.get_by_text("you are signed out").is_hidden()

    days.write_text("0")
    with Console(ahead) as console:
        thread = f"{console.url}/calls/{caller.thread_with(callee)}/"
        stranger.goto(console.link)
        stranger.goto(thread)
        assert is_signed_in_after(6)
        composer.fill("on the sixth day")
        with stranger.expect_navigation():
            click(stranger, "button", "Send")
        composer.fill("too late")
        assert is_signed_in_after(12.9) and not is_signed_in_after(13.1)
        click(stranger, "button", "Send")
        expect(stranger.get_by_role("heading")).to_have_text("You are not signed in")
        assert callee.bodies() == ["on the sixth day"]

        stranger.goto(ahead.run("admin", "console", "--port", console.port).out.strip())
        stranger.goto(thread)
        expect(composer).to_have_value("too late")
        click(stranger, "button", "Sign out")
        expect(stranger.get_by_role("heading")).to_have_text("You have signed out")
        assert "too late" not in stranger.evaluate("JSON.stringify(localStorage)")
