"""A simulated site: four vessels at different ages, each running one batch after another without end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from softassay.common import times
from softassay.common.certificates import PinnedCertificate, ensure_identity
from softassay.common.files import write_atomically
from softassay.simulator import lab
from softassay.simulator.faults import PROBE, Fault
from softassay.simulator.pensim import ANALYTES, CONDITIONS, TAGS, Run, simulate
from softassay.simulator.server import NAMESPACE, PlantServer, Recording
from softassay.simulator.spectrometer import AXIS

AGES_H = {"F1": 290, "F2": 180, "F3": 85, "F4": 12}
BATCH_H, CYCLE_H = 400, 408
STEP = 12 * times.MINUTE


@dataclass(frozen=True)
class SiteBatch:
    """One batch of the site, with its inoculation time and its lab samples."""

    name: str
    start: int
    run: Run
    samples: lab.Samples


@lru_cache(maxsize=8)
def _simulate_vessels(
    seed: int, number: int, faults: tuple[Fault, ...], varied_materials: bool, spectra: bool
) -> list[Run]:
    """Simulate batch `number` of every vessel in one call, which is faster than one call each."""
    return simulate(
        len(AGES_H),
        seed=(seed + 1) * 1_000_000 + number,
        hours=BATCH_H,
        step_h=STEP / times.HOUR,
        faults=faults,
        varied_materials=varied_materials,
        spectra=spectra,
    )


@dataclass(frozen=True)
class Site:
    """The simulated site. Everything that happens follows from these fields, so it can be resumed at any time."""

    epoch: int
    """The time at which the vessels have the ages in AGES_H."""
    seed: int = 0
    faults: tuple[Fault, ...] = ()
    varied_materials: bool = False
    """As in `pensim.simulate`. A model for the site must be trained on batches with the same setting."""
    spectra: bool = False

    def _start(self, vessel: str, number: int) -> int:
        return self.epoch - self.epoch % STEP + (number * CYCLE_H - AGES_H[vessel]) * times.HOUR

    def batch(self, vessel: str, number: int) -> SiteBatch:
        index = list(AGES_H).index(vessel)
        run = _simulate_vessels(self.seed, number, self.faults, self.varied_materials, self.spectra)[index]
        samples = lab.sample(run, seed=(self.seed * 1_000_000 + number) * len(AGES_H) + index)
        return SiteBatch(f"{vessel}-{number + 1:03d}", self._start(vessel, number), run, samples)

    def number_at(self, vessel: str, time: int) -> int:
        """Return the number of the vessel's latest batch at this time, counted from 0."""
        return max(0, (time - self._start(vessel, 0)) // (CYCLE_H * times.HOUR))

    def _recordings(self, vessel: str, since: int) -> Iterator[Recording]:
        for number in count(self.number_at(vessel, since)):
            batch = self.batch(vessel, number)
            run = batch.run
            yield Recording(
                batch.name, times.to_datetime(batch.start), run.time_h, run.tags, run.conditions, run.spectra
            )

    def server(self, url: str, pki: Path, now: int, speed: float) -> PlantServer:
        vessels = {vessel: self._recordings(vessel, now) for vessel in AGES_H}
        conditions: dict[str, type[float | str]] = {name: float if unit else str for name, unit in CONDITIONS.items()}
        identity = ensure_identity(pki, "simulator")
        axis = AXIS if self.spectra else None
        return PlantServer(url, identity, list(TAGS), vessels, times.to_datetime(now), speed, conditions, axis)


def trust_simulator(pki: Path) -> None:
    """Trust the simulator's certificate for the source named "simulator"."""
    write_atomically(
        PinnedCertificate(pki, "simulator").trusted, ensure_identity(pki, "simulator").certificate.read_bytes()
    )


def vessel_toml(vessel: str, source: str, tags: dict[str, str]) -> str:
    """The plant.toml section for a vessel of a PlantServer. `tags` gives each one's unit."""
    node = f"nsu={NAMESPACE};s={vessel}"
    lines = [
        f'[vessels.{vessel}]\nsource = "{source}"\n',
        f"[vessels.{vessel}.batch]",
        f'id = "{node}.batch"',
        f'age = {{ node = "{node}.age" }}',
        f'inoculated = {{ node = "{node}.running", equals = true }}',
        f'harvested = {{ node = "{node}.running", equals = false }}\n',
        f"[vessels.{vessel}.tags]",
    ]
    lines += [f'{tag} = {{ node = "{node}.{tag}", unit = "{unit}" }}' for tag, unit in tags.items()]
    return "\n".join(lines) + "\n"


def conditions_toml() -> str:
    """Return the sections to add to `plant_toml` so that each vessel's conditions are read from its nodes."""
    lines = []
    for vessel in AGES_H:
        lines.append(f"\n[vessels.{vessel}.conditions]\n")
        for name, unit in CONDITIONS.items():
            unit_key = f', unit = "{unit}"' if unit else ""
            lines.append(f'{name} = {{ node = "nsu={NAMESPACE};s={vessel}.{name}"{unit_key} }}\n')
    return "".join(lines)


def probes_toml() -> str:
    """Return the sections to add to `plant_toml` so that each vessel's spectra are read."""
    return "".join(
        f'\n[vessels.{vessel}.tags.{PROBE}]\nkind = "spectrum"\nnode = "nsu={NAMESPACE};s={vessel}.{PROBE}"\n'
        for vessel in AGES_H
    )


def plant_toml(url: str) -> str:
    """Return a complete plant.toml for the simulated site at `url`."""
    analytes = "".join(f'{name} = {{ unit = "{unit}" }}\n' for name, unit in ANALYTES.items())
    sections = [
        f'timezone = "UTC"\nstep = "{STEP // times.MINUTE}min"\n',
        f"[analytes]\n{analytes}",
        f'[sources.simulator]\nkind = "opcua"\nurl = "{url}"\ntrust_clock = true\nsampling = "100ms"\nqueue = 1000\n',
        # The simulator's flows are already means over their step, so they are not declared as rates.
        *(vessel_toml(vessel, "simulator", TAGS) for vessel in AGES_H),
    ]
    return "\n".join(sections)
