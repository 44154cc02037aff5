"""The simulated site as a server by itself, with a home made ready for the service."""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from softassay.common import times
from softassay.common.files import write_whole
from softassay.simulator.faults import Fault
from softassay.simulator.site import Site, plant_toml, trust_simulator

NOTE_S = 1.0


async def serve(
    home: Path, url: str, speed: float, seed: int, faults: tuple[Fault, ...], started: Callable[[], None]
) -> None:
    """Until SIGINT or SIGTERM. It goes on from where it last was, since a service refuses a clock that goes back."""
    clock, now = home / "simulator.json", times.now()
    kept = json.loads(clock.read_bytes()) if clock.exists() else {"epoch": now, "now": now}

    async with Site(kept["epoch"], seed, faults).server(url, home / "pki", kept["now"], speed) as server:

        def note() -> None:
            # Ahead of the clock, in case the process is killed before the next note.
            ahead = times.from_aware(server.now) + round(3 * NOTE_S * speed * times.SECOND)
            write_whole(clock, json.dumps(kept | {"now": ahead}).encode())

        note()
        if not (home / "plant.toml").exists():
            trust_simulator(home / "pki")
            write_whole(home / "plant.toml", plant_toml(url).encode())
        running = asyncio.create_task(server.run())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: running.cancel())
        started()
        while not (await asyncio.wait([running], timeout=NOTE_S))[0]:
            note()
        with suppress(asyncio.CancelledError):
            running.result()
