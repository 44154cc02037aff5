"""How long the console takes to draw its pages.

python benchmarks/console_speed.py                      # a large plant and a long batch, against the demo
python benchmarks/console_speed.py many|long|spectra    # each page, at the two sizes of feature_growth.py
python benchmarks/console_speed.py vessels              # the pages that list vessels, with 20 and 200 of them
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from growth_plants import BATCH, SIZES, Files, default_model, service_with, show_growth
from sites import running_site

# isort: split
from browser import chromium, watched_page
from support import TOKEN, Running

REPEATS = 11
SHOWN = {
    "overview": """() => {
        const tiles = [...document.querySelectorAll('.tile')];
        const inView = tiles.filter(tile => tile.getBoundingClientRect().top < innerHeight);
        return inView.length && inView.every(tile => tile.querySelector('polyline'));
    }""",
    "batch": "() => document.querySelector('.js-plotly-plot .scatterlayer .js-line')",
}
GROWTH_REPEATS = 3
# Whatever still waits for the service says so, as in "Loading…" or "Reading the file…".
NOTHING_AWAITED = "() => !/(Loading|Connecting|Reading|Reviewing)[ a-z]*…/.test(document.body.textContent)"
LINE = ".js-plotly-plot .scatterlayer .js-line"
PLANT_PAGES = {"plant": ".tile polyline", "models": "main h1", "sources": "main table", "alarms": "main h1"}
PAGES = PLANT_PAGES | {"batches": "main table", "batch/live": LINE, f"batch/{BATCH}": LINE}
PAGES |= {"lab": "main table", "audit": "main table", "people": "main h1"}


def signed_in_page(browser, service):
    return watched_page(browser, service.url, 1920, 1080, extra_http_headers={"Authorization": f"Bearer {TOKEN}"})


def seconds_to_show(browser, service, route, what):
    """Medians: on opening the address in a new browser profile, and on coming from another page of the console."""
    cold, warm = [], []
    for _ in range(REPEATS):
        page = signed_in_page(browser, service)
        for taken in (cold, warm):
            began = time.perf_counter()
            page.goto(f"{service.url}/#/{route}", wait_until="commit")
            page.wait_for_function(SHOWN[what])
            taken.append(time.perf_counter() - began)
            page.goto(f"{service.url}/#/people")
            page.wait_for_timeout(1000)
        assert not page.faults, page.faults
        page.context.close()
    return statistics.median(cold), statistics.median(warm)


def measure(browser, service, **routes):
    try:
        return {what: seconds_to_show(browser, service, route, what) for what, route in routes.items()}
    finally:
        service.kill()


def live_site(folder, vessels, frames):
    row, service = running_site(folder, vessels, frames), Running(folder)
    for number in range(vessels):
        service.post(f"/vessels/V{number}/readings", {"rows": [row]})
    return service


def against_the_demo(browser, folder):
    demo = measure(browser, Running(folder / "demo", "demo", "--speed", "1"), overview="plant", batch="batch/F1-001")
    large = measure(browser, live_site(folder / "wide", 200, 5000), overview="plant")
    large |= measure(browser, live_site(folder / "long", 1, 144_000), batch="batch/B0")
    for what, name in (("overview", "200 vessels"), ("batch", "400 h at 10 s")):
        for how, own, base in zip(("opened afresh", "from another page"), large[what], demo[what], strict=True):
            print(f"{name}, {how}: {own / base:.2f} times the demo's ({own:.2f} s against {base:.2f} s)")


def seconds_until_drawn(page, action, selector):
    began = time.perf_counter()
    action()
    page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector, timeout=120_000)
    page.wait_for_function(NOTHING_AWAITED, timeout=120_000)
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
    assert not page.faults, page.faults
    return time.perf_counter() - began


def page_times(page, service, pages):
    """Yield the median time of each page, on coming from an empty one."""
    for route, selector in pages.items():
        taken = []
        for _ in range(GROWTH_REPEATS):
            page.goto(f"{service.url}/#/nothing")
            page.get_by_text("There is no such page").wait_for()
            taken.append(seconds_until_drawn(page, lambda: page.goto(f"{service.url}/#/{route}"), selector))
        yield route, statistics.median(taken)


def dialog_times(page, service, files):
    """Yield the time of each dialog that reads much, once. Each includes the start of a worker."""

    def button(name):
        return page.get_by_role("button", name=name, exact=True).first

    page.goto(f"{service.url}/#/lab")
    (chooser := page.get_by_label("File of results")).wait_for(state="attached")
    drop = partial(chooser.set_input_files, files.folder / "assays.csv")
    yield "the preview of a lab file", seconds_until_drawn(page, drop, ".preview table")
    page.goto(f"{service.url}/#/models")
    button("Train").click()
    yield (
        "Train, the choice of batches",
        seconds_until_drawn(page, button("Choose batches").click, "dialog [name=batch]"),
    )
    yield "the review", seconds_until_drawn(page, button("Review the data").click, f"dialog {LINE}")


def growth_with_batches(browser, folder, sizes):
    def measured(name, size):
        files = Files.simulated(folder / name, size)
        with service_with(files, model) as service, (page := signed_in_page(browser, service)).context:
            yield from page_times(page, service, PAGES)
            yield from dialog_times(page, service, files)

    model = default_model(folder / "training", sizes[0].spectra)
    show_growth(measured("usual", sizes[0]), measured("large", sizes[1]))


def growth_with_vessels(browser, folder):
    def measured(vessels):
        service = live_site(folder / str(vessels), vessels, 1000)
        try:
            with (page := signed_in_page(browser, service)).context:
                yield from page_times(page, service, PLANT_PAGES | {"batches": "main table", "lab": "main table"})
        finally:
            service.kill()

    show_growth(measured(20), measured(200))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        match sys.argv[1:]:
            case []:
                against_the_demo(browser, Path(temporary))
            case ["vessels"]:
                growth_with_vessels(browser, Path(temporary))
            case [kind]:
                growth_with_batches(browser, Path(temporary), SIZES[kind])
