"""How many vessels one instance and two instances on PostgreSQL keep up with, at a step of 1 s. Linux only.

python benchmarks/site_capacity.py INSTANCES VESSELS [VESSELS ...]
"""

import argparse
import logging
import os
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from opcua_site import make_home, start_server, stored_spans, train_model
from softassay.common import times

# isort: split
from postgres import Postgres
from support import Databases, Running, wait_for

SETTLING_S, WATCHED_S, MAX_BEHIND_S = 20, 30, 10


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def keeps_up(folder, model, instances, vessels):
    """A site keeps up if no frame is missing, and no vessel's last stored frame is older than MAX_BEHIND_S."""
    with ExitStack() as stack:
        server, url = start_server(folder, vessels)
        stack.callback(server.kill)
        home = make_home(folder / "home", model, url, vessels, step="1s", sources=("east", "west"))
        services = []
        for _ in range(instances):
            services.append(Running(home, "serve", "--shared"))
            stack.callback(services[-1].kill)
        wait_for(lambda: len(stored_spans(home)) == vessels, 180, every=1)
        time.sleep(SETTLING_S)
        processes = [server, *(service.process for service in services)]
        before, began = [cpu_seconds(each) for each in processes], times.now()
        time.sleep(WATCHED_S)
        cores = [(cpu_seconds(each) - used) / WATCHED_S for each, used in zip(processes, before, strict=True)]
        now, spans = times.now(), stored_spans(home, after=began)
    behind_s = (now - (min(last for _, _, last in spans) if len(spans) == vessels else began)) / times.SECOND
    missing = sum(last // times.SECOND - began // times.SECOND - count for count, _, last in spans)
    kept_up = behind_s <= MAX_BEHIND_S and not missing
    print(
        f"{vessels} vessels: {'kept up' if kept_up else 'fell behind'}; {behind_s:.1f} s behind, {missing} frames "
        f"missing; cores: the server {cores[0]:.2f}, the instances {', '.join(f'{each:.2f}' for each in cores[1:])}",
        flush=True,
    )
    return kept_up


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instances", type=int, choices=(1, 2))
    parser.add_argument("vessels", type=int, nargs="+", help="rising; it stops at the first size that is too large")
    options = parser.parse_args()
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary, closing(Postgres()) as Databases.server:
        model = train_model(Path(temporary))
        for vessels in options.vessels:
            (folder := Path(temporary) / str(vessels)).mkdir()
            if not keeps_up(folder, model, options.instances, vessels):
                break
