"""Makes the pictures in docs/images from the demo's data: python -m scripts.screenshot

It needs Chromium or Chrome: on PATH, or named by CHROMIUM.
"""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console

from scripts.demo import BUILDER, FIXER, LEAD, OPERATOR, play, staged

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
QUESTION = "Build 43 passes all 318 tests. Deploy it now?"
NO_CHROMIUM = "no Chromium: put chromium or google-chrome on PATH, or name it in CHROMIUM"


def find_chromium() -> str | None:
    names = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def main() -> None:
    chromium = find_chromium() or sys.exit(f"error: {NO_CHROMIUM}")
    with staged(Console(quiet=True)) as stage, sync_playwright() as playwright:
        play(stage)
        stage.run(FIXER, 'checkin --status "fixing the CI runner"', shows="checked in")
        stage.run(BUILDER, 'checkin --status "running build 43"', shows="checked in")
        stage.run(LEAD, 'checkin --status "releasing 2.4"', shows="checked in")
        stage.launch(BUILDER, "listen")
        stage.launch(LEAD, f'ask operator --subject "Release 2.4" -m "{QUESTION}" --choice yes --choice "not today"')
        link = stage.await_line(stage.launch(OPERATOR, "admin console --port 0"), r"http://\S+")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1000, "height": 600}, locale="en-GB", timezone_id="UTC")
        page.goto(link)
        page.get_by_text(QUESTION).wait_for()
        page.locator("#agents tr", has_text="running build 43").get_by_text("listening", exact=True).wait_for()
        page.screenshot(path=IMAGES / "console.png", full_page=True)
        page.get_by_role("link", name="CI runner is broken").first.click()
        page.wait_for_load_state()
        page.set_viewport_size({"width": 1000, "height": page.evaluate("document.body.scrollHeight")})
        page.screenshot(path=IMAGES / "call.png", full_page=True)
    print(f"wrote console.png and call.png in {IMAGES}")


if __name__ == "__main__":
    main()
