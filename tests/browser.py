"""Real Chromium, watched for errors and for requests to other hosts."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def fill_in(page, *fields):
    """By keyboard alone, from the field that has the focus."""
    for text in fields[:-1]:
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.type(f"{fields[-1]}\n")


def watched_page(browser, url, width=1440, height=900, **options):
    """`page.faults` collects what must never happen."""
    page = browser.new_context(viewport={"width": width, "height": height}, **options).new_page()
    page.set_default_timeout(30_000)
    page.faults = faults = []
    page.on(
        "console",
        lambda message: message.type == "error" and faults.append(f"{message.text} {message.location['url']}"),
    )
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url.startswith((f"{url}/", "data:")) or faults.append(request.url))
    return page
