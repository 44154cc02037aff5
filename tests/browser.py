"""Real Chromium, watched for errors and for requests to other hosts."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Without this, each page is drawn through an emulated graphics card.
FLAGS += ["--disable-gpu", "--disable-software-rasterizer"]
# The headless shell is the same engine without the browser's own windows, which cost more than most tests do.
PROGRAMS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM = next(filter(None, map(shutil.which, PROGRAMS)), None)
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


# Lists what a reader cannot read or reach: words broken across lines, text at a word a line, and clipped controls.
LAYOUT_FAULTS = """() => {
  const faults = [];
  const root = document.querySelector("dialog[open]") ?? document.body;
  const width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const box of root.querySelectorAll(".scroll"))
    if (box.scrollWidth > box.clientWidth) faults.push(`a table scrolls sideways: ${box.textContent.slice(0, 40)}`);
  for (const control of root.querySelectorAll("button, a.button, nav a, select, input")) {
    const frame = control.closest(".scroll, nav, .panel, dialog")?.getBoundingClientRect().right ?? width;
    const clipped = control.matches("button") && control.scrollWidth > control.clientWidth;
    if (clipped || control.getBoundingClientRect().right > frame + 1) faults.push(`clipped: ${control.textContent}`);
  }
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (text.parentElement.closest("svg")) continue;
    const lines = new Set();
    const words = [...text.data.matchAll(/[\\p{L}\\d]+/gu)];
    for (const word of words) {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      const tops = new Set([...range.getClientRects()].map((part) => Math.round(part.top)));
      if (tops.size > 1 && word[0].length < 25) faults.push(`broken word: ${word[0]}`);
      for (const top of tops) lines.add(top);
    }
    if (lines.size > 3 && words.length < 2.5 * lines.size) faults.push(`a word a line: ${text.data}`);
  }
  return faults;
}"""


def layout_faults(page):
    """The faults of the layout, once the browser has drawn what was last changed."""
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    return page.evaluate(LAYOUT_FAULTS)
