"""A whole site over encrypted OPC UA, against a bare asyncua client that only counts. Linux only.

python benchmarks/site_load.py [--vessels 500] [--seconds 120]
"""

import argparse
import asyncio
import json
import logging
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from asyncua import Client
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from sqlalchemy import func, select

from sites import STEP, values_at
from softassay.common.certificates import ensure_identity
from softassay.simulator import pensim
from softassay.store import tables

# isort: split
from browser import chromium, watched_page
from plantrig import trust
from support import ANALYTES_TOML, TOKEN, Running, cli, connected, free_port, metrics_of, wait_for

TAGS = pensim.TAGS | {f"spare{number}": "percent" for number in range(20 - len(pensim.TAGS))}
HOURS = 0.001
FORMULAS = '[formulas]\nfeed_per_litre = "feed / volume"\nbase_used = "integral(base)"\n'
RATES = '[rates]\ngrowth_rate = { kind = "growth", of = "biomass", unit = "1/h" }\n'


def start_server(folder, vessels):
    run = pensim.simulate(1, seed=41, step_h=0.2)[0]
    rows = values_at(run, np.arange(1800) / 3600)
    rows = np.pad(rows, ((0, 0), (0, len(TAGS) - rows.shape[1]))).tolist()
    options = {"port": free_port(), "pki": str(folder / "server"), "vessels": vessels, "tags": list(TAGS)}
    (file := folder / "server.json").write_text(
        json.dumps(options | {"rows": rows, "hours": HOURS, "conditions": run.conditions})
    )
    command = ["node", Path(__file__).with_name("site_server.js"), file]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    next(line for line in process.stdout if line.startswith("ready"))
    return process, f"opc.tcp://127.0.0.1:{options['port']}"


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


def make_home(folder, url, vessels):
    node = "nsu=urn:site;s={vessel}"
    tags = "".join(f'tags.{name} = {{ node = "{node}.{name}", unit = "{unit}" }}\n' for name, unit in TAGS.items())
    for name, unit in pensim.CONDITIONS.items():
        kind = f'unit = "{unit}"' if unit else 'kind = "word"'
        tags += f'conditions.{name} = {{ node = "{node}.{name}", {kind} }}\n'
    names, home = [f"V{number}" for number in range(vessels)], folder / "home"
    home.mkdir()
    (home / "plant.toml").write_text(
        f'step = "10s"\n{ANALYTES_TOML}{FORMULAS}{RATES}[sources.site]\nkind = "opcua"\nurl = "{url}"\n'
        f'[templates.all]\nvessels = {names}\nsource = "site"\n'
        f'batch = {{ id = "{node}.batch", age.node = "{node}.hours" }}\n{tags}'
    )
    (folder / "mapping.toml").write_text(FORMULAS)
    past = [
        part for name in ("online", "assays", "conditions") for part in (f"--{name}", folder / "past" / f"{name}.csv")
    ]
    units = ",".join(f"{name}={unit}" for name, unit in (pensim.TAGS | pensim.ANALYTES).items())
    options = "--mapping", folder / "mapping.toml", "--units", units, "--out", folder / "auto"
    for command in (
        ["simulate", "--out", folder / "past", "--batches", 12, "--step", "12min"],
        ["train", *past, *options, "--target", *pensim.ANALYTES],
        ["simulate", "--out", folder, "--batches", 40],
        ["import", "--online", folder / "online.csv", "--assays", folder / "assays.csv", "--home", home],
        ["model", "add", folder / "auto", "--home", home],
        ["model", "deploy", "auto", "--home", home, "--confirm-units", "--vessel", *names],
    ):
        assert (ran := cli(*command)).code == 0, ran.err
    trust(home, cli("opcua", "check", "--home", home).err)
    return home


def watch(service, vessels, seconds, meanwhile=time.sleep):
    before, began = metrics_of(service), time.monotonic()
    while time.monotonic() - began < seconds:
        meanwhile(1)
    after, took = metrics_of(service), time.monotonic() - began
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    edges, counts = np.array(
        [(float(key[1]), n) for key, n in grown.items() if key[0].endswith("delay_seconds_bucket")]
    ).T
    with connected(service.home) as db:
        time_of = tables.frames.c.time
        spans = select(func.count(), func.min(time_of), func.max(time_of)).join(tables.vessels)
        rows = db.execute(spans.where(tables.vessels.c.name.is_not(None)).group_by(tables.frames.c.vessel_id)).all()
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
        service = Running(make_home(folder, url, options.vessels))
        stack.callback(service.kill)
        wait_for(lambda: service.age("V0"), 120)
        time.sleep(12)
        calm = watch(service, options.vessels, options.seconds)
        show("service", calm | {"times the bare client's cpu": calm["cpu"] / bare_cpu})
        busy = disturbed(service, options.vessels, options.seconds)
        show("while training, with ten consoles", busy | {"times the calm p99": busy["p99 s"] / calm["p99 s"]})
