"""Train on all batches of a set but its last, play that one through OPC UA into the service, and compare over REST.

python benchmarks/live_replay.py DATA yeast --step 5min
"""

import argparse
import asyncio
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from datasets import load
from softassay.common.certificates import PinnedCertificate, ensure_identity
from softassay.simulator.server import PlantServer, Recording
from softassay.simulator.site import vessel_toml
from softassay_models import training

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import T0, Running, free_port, wait_for


async def replay(options, folder):
    batches, inputs, analytes = load(options.data, options.name)
    left_out = next(batch for batch in batches if batch.name == options.batch) if options.batch else batches[-1]
    model = training.train([batch for batch in batches if batch is not left_out], inputs, analytes, options.method)
    home, url, tags = folder / "home", f"opc.tcp://127.0.0.1:{free_port()}", [each.name for each in inputs]
    identity = ensure_identity(folder, "server")
    pinned = PinnedCertificate(home / "pki", "dcs").trusted
    pinned.parent.mkdir(parents=True)
    pinned.write_bytes(identity.certificate.read_bytes())
    (home / "plant.toml").write_text(
        f'step = "{options.step}"\n[analytes]\n'
        + "".join(f'{analyte.name} = {{ unit = "1" }}\n' for analyte in analytes)
        + f'[sources.dcs]\nkind = "opcua"\nurl = "{url}"\ntrust_clock = true\nsampling = "100ms"\nqueue = 1000\n'
        + vessel_toml("F1", "dcs", dict.fromkeys(tags, "1"))
    )
    vessels = {"F1": [Recording(left_out.name, T0, left_out.time_h, left_out.values)]}
    hours = left_out.time_h[-1]
    async with PlantServer(url, identity, tags, vessels, T0 - timedelta(hours=2), hours * 360) as server:
        service = await asyncio.to_thread(Running, home)
        try:
            service.deploy(model, "F1", confirm_units=True)
            await asyncio.to_thread(wait_for, lambda: service.get("/vessels/F1")["problem"] is None)
            await server.run(T0 + timedelta(hours=hours + 2))
            await asyncio.to_thread(wait_for, lambda: service.get(f"/batches/{left_out.name}")["end"])
            assays = pl.read_csv(options.data / options.name / "assays.csv", infer_schema=False)
            service.post("/assays/uploads", files={"file": assays.filter(batch=left_out.name).write_csv().encode()})
            for row in service.get(f"/batches/{left_out.name}/comparison")["summary"]:
                print(
                    f"{options.name} {left_out.name} {row['analyte']}: RMSE {row['rmse']:.3g} on {row['assays']} assays"
                )
        finally:
            service.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("name")
    parser.add_argument("--step", required=True)
    parser.add_argument("--batch")
    parser.add_argument("--method", default=training.DEFAULT_METHOD)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(replay(parser.parse_args(), Path(scratch)))
