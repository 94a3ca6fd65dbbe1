"""What a person does with a page."""

from trunkline_admin.console.templatetags.page import REFRESH_SECONDS

PHONE = {"width": 360, "height": 640}
NEXT_REFRESH = """() => {
    window.refreshed = new Promise((resolve) => {
        const awaitItsEnd = ({ detail: { ctx } }) =>
            document.addEventListener("htmx:finally:request", ({ detail }) => detail.ctx === ctx && resolve());
        document.addEventListener("htmx:config:request", awaitItsEnd, { once: true });
    });
}"""


def click(page, role, name):
    page.get_by_role(role, name=name, exact=True).first.click()


def refresh(page):
    """Skips to the page's next refresh, and returns when that is over."""
    page.evaluate(NEXT_REFRESH)
    page.clock.fast_forward(REFRESH_SECONDS * 1000)
    page.evaluate("window.refreshed")


def select(locator):
    locator.evaluate("element => getSelection().selectAllChildren(element)")


def selected(page):
    return page.evaluate("getSelection().toString()")


def top_of(locator):
    return round(locator.bounding_box()["y"])
