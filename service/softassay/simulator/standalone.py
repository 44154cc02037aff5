"""The simulated site as a standalone server, with a home folder prepared for the service."""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.files import write_atomically
from softassay.simulator.faults import Fault
from softassay.simulator.site import Site, conditions_toml, plant_toml, probes_toml, trust_simulator

SAVE_CLOCK_S = 1.0


async def serve(
    home: Path,
    url: str,
    speed: float,
    seed: int,
    faults: tuple[Fault, ...],
    varied_materials: bool,
    spectra: bool,
    started: Callable[[], None],
) -> None:
    """Serve until SIGINT or SIGTERM.

    The clock resumes where it last stopped, because the service refuses a clock that goes back. Whether
    materials vary and whether there is a probe are settled at the first start, so that the running batches go on as
    they began.
    """
    clock, now = home / "simulator.json", times.now()
    new = {"epoch": now, "now": now, "varied_materials": varied_materials, "spectra": spectra}
    saved = json.loads(clock.read_bytes()) if clock.exists() else new
    if spectra and not saved.get("spectra"):
        raise UserError(f"The plant in {home} was set up without a probe. Name a new folder with --home.")

    site = Site(saved["epoch"], seed, faults, bool(saved.get("varied_materials")), bool(saved.get("spectra")))
    async with site.server(url, home / "pki", saved["now"], speed) as server:

        def save_clock() -> None:
            # The saved time is ahead of the clock, in case the process is killed before the next save.
            ahead = times.from_aware(server.now) + round(3 * SAVE_CLOCK_S * speed * times.SECOND)
            write_atomically(clock, json.dumps(saved | {"now": ahead}).encode())

        save_clock()
        if not (home / "plant.toml").exists():
            trust_simulator(home / "pki")
            settings = plant_toml(url) + conditions_toml() + (probes_toml() if site.spectra else "")
            write_atomically(home / "plant.toml", settings.encode())
        running = asyncio.create_task(server.run())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: running.cancel())
        started()
        while True:
            finished, _ = await asyncio.wait([running], timeout=SAVE_CLOCK_S)
            if finished:
                break
            save_clock()
        with suppress(asyncio.CancelledError):
            running.result()
