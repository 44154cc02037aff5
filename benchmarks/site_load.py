"""A whole site over encrypted OPC UA, against a bare asyncua client that only counts. Linux only.

python benchmarks/site_load.py [--vessels 500] [--seconds 120]
"""

import argparse
import asyncio
import logging
import os
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from asyncua import Client
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from sqlalchemy import func, select

from opcua_site import TAGS, make_home, run, start_server, stored_spans, train_model
from sites import STEP
from softassay.common.certificates import ensure_identity
from softassay.simulator import pensim
from softassay.store import tables

# isort: split
from browser import chromium, watched_page
from support import TOKEN, Running, connected, metrics_of, wait_for


async def bare_client(folder, url, vessels, seconds):
    """Its share of a core, and the values that it got each second."""

    class Counter:
        count = 0

        def datachange_notification(self, *_):
            self.count += 1

    identity, client, counter = ensure_identity(folder / "bare", "client"), Client(url, timeout=30), Counter()
    client.application_uri = identity.uri
    await client.set_security(SecurityPolicyBasic256Sha256, identity.certificate, identity.key)
    async with client:
        subscription = await client.create_subscription(1000, counter)
        for vessel in range(vessels):
            nodes = [client.get_node(f"ns=2;s=V{vessel}.{tag}") for tag in TAGS]
            await subscription.subscribe_data_change(nodes, sampling_interval=1000, queuesize=20)
        await asyncio.sleep(10)
        cpu, count = time.process_time(), counter.count
        await asyncio.sleep(seconds)
        return (time.process_time() - cpu) / seconds, (counter.count - count) / seconds


def watch(service, vessels, seconds, meanwhile=time.sleep):
    before, began = metrics_of(service), time.monotonic()
    while time.monotonic() - began < seconds:
        meanwhile(1)
    after, took = metrics_of(service), time.monotonic() - began
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    edges, counts = np.array(
        [(float(key[1]), n) for key, n in grown.items() if key[0].endswith("delay_seconds_bucket")]
    ).T
    rows = stored_spans(service.home)
    with connected(service.home) as db:
        # The first frame can close before the server has sent the first values of all tags.
        start = min(first for _, first, _ in rows)
        counted = tables.estimates.c.time > start, tables.estimates.c.analyte.in_(pensim.ANALYTES)
        estimated = db.scalar(select(func.count(tables.estimates.c.value)).where(*counted))
    assert len(rows) == vessels and estimated == 3 * sum(count - (first == start) for count, first, _ in rows)
    peak = next(
        line for line in Path(f"/proc/{service.process.pid}/status").read_text().splitlines() if "VmHWM" in line
    )
    return {
        "cpu": grown["process_cpu_seconds_total",] / took,
        "values/s": grown["softassay_source_readings_total", "site"] / took,
        "frames lost": sum((last - first) // STEP + 1 - count for count, first, last in rows),
        "p99 s": np.interp(
            0.99 * counts[-1],
            counts[(top := np.searchsorted(counts, 0.99 * counts[-1])) - 1 : top + 1],
            edges[top - 1 : top + 1],
        ),
        "peak GB": int(peak.split()[1]) / 1e6,
    }


def disturbed(service, vessels, seconds):
    """The browsers stand for other computers, so they yield the cores."""
    os.nice(19)
    with chromium() as browser:
        # Chromium has a session of its own, which Linux weighs as a group.
        pid = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"][0]["id"]
        with suppress(OSError):
            Path(f"/proc/{pid}/autogroup").write_text("19")
        pages = [
            watched_page(browser, service.url, extra_http_headers={"Authorization": f"Bearer {TOKEN}"})
            for _ in range(10)
        ]
        for number, page in enumerate(pages):
            page.set_default_timeout(120_000)
            page.goto(f"{service.url}/#/{'plant' if number < 7 else f'batch/B{number}'}")
            page.wait_for_selector(".tile .value" if number < 7 else ".js-line", state="attached")

        def keep_training(seconds):
            if all(each["status"] in ("done", "failed") for each in service.get("/trainings")["items"]):
                service.post("/trainings", {"name": "other", "analytes": list(pensim.ANALYTES)})
            pages[0].wait_for_timeout(1000 * seconds)

        found = watch(service, vessels, seconds, keep_training)
        assert not [page.faults for page in pages if page.faults]
        assert "failed" not in [each["status"] for each in service.get("/trainings")["items"]]
        return found


def show(title, figures):
    print(f"{title}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vessels", type=int, default=500)
    parser.add_argument("--seconds", type=int, default=120)
    options = parser.parse_args()
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        server, url = start_server(folder := Path(temporary), options.vessels)
        stack.callback(server.kill)
        bare_cpu, bare_rate = asyncio.run(bare_client(folder, url, options.vessels, options.seconds // 2))
        show("bare client", {"cpu": bare_cpu, "values/s": bare_rate})
        home = make_home(folder / "home", train_model(folder), url, options.vessels)
        run("simulate", "--out", folder, "--batches", 40)
        run("import", "--online", folder / "online.csv", "--assays", folder / "assays.csv", "--home", home)
        service = Running(home)
        stack.callback(service.kill)
        wait_for(lambda: service.age("V0"), 120)
        time.sleep(12)
        calm = watch(service, options.vessels, options.seconds)
        show("service", calm | {"times the bare client's cpu": calm["cpu"] / bare_cpu})
        busy = disturbed(service, options.vessels, options.seconds)
        show("while training, with ten consoles", busy | {"times the calm p99": busy["p99 s"] / calm["p99 s"]})
