"""Opening a page in the system's headless Chromium, and noting all that it should not do."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]  # Playwright turns background traffic off
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@contextmanager
def opened(browser, path, **options):
    """Gives the page. Leaving asserts that it made no request and logged no error."""
    address, faults = path.resolve().as_uri(), []
    with browser.new_context(offline=True, **options) as context:
        page = context.new_page()
        own = (address, "data:")
        page.on("request", lambda r: r.url.startswith(own) or faults.append(f"request: {r.url}"))
        page.on("console", lambda message: message.type != "error" or faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(address)
        settle(page)
        yield page
    assert not faults, faults


def settle(page):
    """Wait until the viewer, if there is one, shows what its controls say."""
    if page.locator("#viewer").count():
        page.wait_for_selector("#viewer[aria-busy=false]")
