"""How long the console takes to show a large plant and a long batch, against the demo.

python benchmarks/console_speed.py
"""

import statistics
import tempfile
import time
from pathlib import Path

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


def seconds_to_show(browser, service, route, what):
    """Medians: on opening the address in a new browser profile, and on coming from another page of the console."""
    cold, warm = [], []
    for _ in range(REPEATS):
        page = watched_page(browser, service.url, 1920, 1080, extra_http_headers={"Authorization": f"Bearer {TOKEN}"})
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        folder = Path(temporary)
        demo = measure(
            browser, Running(folder / "demo", "demo", "--speed", "1"), overview="plant", batch="batch/F1-001"
        )
        large = measure(browser, live_site(folder / "wide", 200, 5000), overview="plant")
        large |= measure(browser, live_site(folder / "long", 1, 144_000), batch="batch/B0")
        for what, name in (("overview", "200 vessels"), ("batch", "400 h at 10 s")):
            for how, own, base in zip(("opened afresh", "from another page"), large[what], demo[what], strict=True):
                print(f"{name}, {how}: {own / base:.2f} times the demo's ({own:.2f} s against {base:.2f} s)")
