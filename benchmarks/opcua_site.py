"""A site of vessels V0, V1, … behind a node-opcua server, and a home that estimates each of them with `auto`."""

import json
import subprocess
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from sites import values_at
from softassay.simulator import pensim
from softassay.store import tables

# isort: split
from plantrig import trust
from support import ANALYTES_TOML, cli, connected, free_port, migrated_home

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


def run(*command):
    assert (ran := cli(*command)).code == 0, ran.err


def train_model(folder):
    (folder / "mapping.toml").write_text(FORMULAS)
    past = [
        part for name in ("online", "assays", "conditions") for part in (f"--{name}", folder / "past" / f"{name}.csv")
    ]
    units = ",".join(f"{name}={unit}" for name, unit in (pensim.TAGS | pensim.ANALYTES).items())
    options = "--mapping", folder / "mapping.toml", "--units", units, "--out", folder / "auto"
    run("simulate", "--out", folder / "past", "--batches", 12, "--step", "12min")
    run("train", *past, *options, "--target", *pensim.ANALYTES)
    return folder / "auto"


def make_home(home, model, url, vessels, step="10s", sources=("site",)):
    """The vessels are shared out among the sources, which all connect to the same server."""
    node = "nsu=urn:site;s={vessel}"
    tags = "".join(f'tags.{name} = {{ node = "{node}.{name}", unit = "{unit}" }}\n' for name, unit in TAGS.items())
    for name, unit in pensim.CONDITIONS.items():
        kind = f'unit = "{unit}"' if unit else 'kind = "word"'
        tags += f'conditions.{name} = {{ node = "{node}.{name}", {kind} }}\n'
    names = [f"V{number}" for number in range(vessels)]
    sections = (
        f'[sources.{source}]\nkind = "opcua"\nurl = "{url}"\n'
        f'[templates.{source}]\nvessels = {names[first :: len(sources)]}\nsource = "{source}"\n'
        f'batch = {{ id = "{node}.batch", age.node = "{node}.hours" }}\n{tags}'
        for first, source in enumerate(sources)
    )
    head = f'step = "{step}"\n{ANALYTES_TOML}{FORMULAS}{RATES}'
    (migrated_home(home) / "plant.toml").write_text(head + "".join(sections))
    run("model", "add", model, "--home", home)
    run("model", "deploy", "auto", "--home", home, "--confirm-units", "--vessel", *names)
    for _ in sources:
        trust(home, cli("opcua", "check", "--home", home).err)
    return home


def stored_spans(home, after=0):
    """Return each live vessel's number of frames after a time, with the times of the first and the last."""
    time = tables.frames.c.time
    spans = select(func.count(), func.min(time), func.max(time)).join(tables.vessels).group_by(tables.vessels.c.id)
    with connected(home) as db:
        return db.execute(spans.where(tables.vessels.c.name.is_not(None), time > after)).all()
