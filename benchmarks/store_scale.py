"""The service with 10 million stored frames, against itself with 100,000. All are in running batches on 500 vessels.

python benchmarks/store_scale.py [FOLDER]    # it needs 4 GB there, and keeps the homes for a later run
"""

import json
import statistics
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from sites import running_site

# isort: split
from browser import chromium
from console_speed import seconds_to_show
from support import Running

VESSELS, REPEATS = 500, 40


def median_s(work, repeats=REPEATS):
    taken = []
    for number in range(repeats):
        began = time.perf_counter()
        work(number)
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def measure(home, frames, browser):
    if not (last := home.with_suffix(".json")).exists():
        last.write_text(json.dumps(running_site(home, VESSELS, frames)))
    found = {"restart": median_s(lambda _: Running(home).kill(), 5)}
    service, row = Running(home), json.loads(last.read_text())
    try:
        row["time"] = (datetime.fromisoformat(row["time"]) + timedelta(seconds=10)).isoformat()
        last.write_text(json.dumps(row))
        for number in range(VESSELS):
            service.post(f"/vessels/V{number}/readings", {"rows": [row]})
        assert all(vessel["estimates"][0]["value"] is not None for vessel in service.get("/vessels")["items"])

        def asked(path, **query):
            return median_s(lambda number: service.http.get(path.format(number), params=query).raise_for_status())

        found["overview, GET /vessels"] = asked("/vessels")
        found["overview, shown"] = seconds_to_show(browser, service, "plant", "overview")[1]
        found["history, GET trend"] = asked("/batches/B{}/trend")
        found["history, GET 200 frames"] = asked("/batches/B{}/frames", limit=200)
        found["history, GET 200 frames' estimates"] = asked("/batches/B{}/estimates", limit=200)
        found["history, shown"] = seconds_to_show(browser, service, "batch/B7", "batch")[1]
    finally:
        service.kill()
    return found


with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
    folder = Path(sys.argv[1] if sys.argv[1:] else temporary)
    folder.mkdir(exist_ok=True)
    small, large = (measure(folder / str(total), total // VESSELS, browser) for total in (100_000, 10_000_000))
    for name, seconds in large.items():
        print(f"{name}: {seconds / small[name]:.2f} times ({seconds * 1e3:.1f} ms against {small[name] * 1e3:.1f} ms)")
