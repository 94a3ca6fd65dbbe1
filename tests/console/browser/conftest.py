import pytest
from playwright.sync_api import expect

from tests.chromium import chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def faults():
    """Script errors, blocked or missing resources, and requests to anywhere else. Any that are left fail the test."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, console, faults):
    """Signed in to the shared console, with a clock that `refresh` can put forward."""
    with browser.new_context(base_url=console.url, viewport={"width": 1000, "height": 700}) as context:
        session = console.http.cookies.items()
        context.add_cookies([{"name": name, "value": value, "url": console.url} for name, value in session])
        context.clock.install()
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(f"{console.url}/") or faults.append(request.url))
        yield page
