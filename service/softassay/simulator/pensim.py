"""Pensim, the fed-batch penicillin benchmark: seeded batches as a plant records them, and their true values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from softassay.common.errors import UserError
from softassay.simulator import spectrometer
from softassay.simulator.disturbances import HOLD_H, SMOOTHING_H, probe_noise
from softassay.simulator.equations import Array
from softassay.simulator.faults import PROBE, Fault
from softassay.simulator.fermenter import ferment
from softassay.simulator.recipes import CONDITIONS, Recipe, varied_recipe, with_varied_materials
from softassay_models.data.conditions import Conditions
from softassay_models.data.spectra import Spectra

__all__ = ["ANALYTES", "CONDITIONS", "RATES", "TAGS", "Fault", "Run", "simulate"]

TAGS: dict[str, str] = {
    "aeration": "L/h",
    "power": "W",
    "feed": "L/h",
    "feed_temp": "K",
    "do": "percent",
    "volume": "L",
    "co2": "mmol/L",
    "ph": "pH",
    "temp": "K",
    "heat": "kcal",
    "jacket_water": "L/h",
    "acid": "mL/h",
    "base": "mL/h",
}
# A row holds a flow's mean over the step before it, so that pulses count.
RATES: frozenset[str] = frozenset({"aeration", "feed", "jacket_water", "acid", "base"})
# These grow with the size of the vessel.
EXTENSIVE: frozenset[str] = RATES | {"power", "volume", "heat"}
ANALYTES: dict[str, str] = {"penicillin": "g/L", "biomass": "g/L", "glucose": "g/L"}

MAX_BATCH_H = 2000
MIN_STEP_H = 1 / 60
# Of all batches together.
MAX_SPECTRA = 200_000
MIN_SCALE, MAX_SCALE = 0.001, 10_000
# Batches are integrated together up to this many batch-hours, which bounds the working memory.
GROUP_H = 50_000


@dataclass(frozen=True, eq=False)
class Run:
    """One simulated batch."""

    time_h: Array  # (T,), from 0
    tags: Array  # (T, 13), in the order of TAGS
    truth: Array  # (T, 3), in the order of ANALYTES
    conditions: Conditions = field(default_factory=dict)  # the values of CONDITIONS
    spectra: Spectra | None = None


def simulate(
    batches: int,
    *,
    seed: int = 0,
    hours: float = 400,
    step_h: float = 1.0,
    varied: bool = True,
    disturbed: bool = True,
    faults: Sequence[Fault] = (),
    varied_materials: bool = False,
    hold_h: float = HOLD_H,
    scale: float = 1.0,
    spectra: bool = False,
) -> list[Run]:
    """Simulate batches, with a row every `step_h` hours and every fault in every batch.

    `varied` draws each batch's set points and start from the usual ranges, and `varied_materials` its strain,
    inoculum and feed strength. `disturbed` adds the noise of probes and the fluctuation of inputs, whose random signal
    holds each level for `hold_h`. Batch i of a seed is the same whatever `batches`, `hours` and `step_h` are.

    `scale` multiplies the vessel's 100 L. The scale-up is ideal: flows, power, oxygen transfer and cooling stay the
    same per litre, so the broth behaves as it does at 100 L.

    `spectra` adds a Raman probe, and changes nothing else.
    """
    if not MIN_SCALE <= scale <= MAX_SCALE:
        raise UserError(f"A scale of {scale:g} is out of range. Give {MIN_SCALE:g} to {MAX_SCALE:,g} times 100 L.")
    factors = np.array([scale if name in EXTENSIVE else 1.0 for name in TAGS])
    _check(batches, seed, hours, step_h, hold_h, faults)
    _check_probe(spectra, batches * hours, faults)
    # Computed in seconds, so that three steps of 0.1 h are exactly 0.3 h.
    time_h = np.arange(math.floor(hours / step_h + 1e-9) + 1, dtype=np.float64) * (step_h * 3600) / 3600
    group_size = int(GROUP_H // max(hours, 100))
    runs = []
    for first in range(0, batches, group_size):
        group = range(first, min(first + group_size, batches))
        # Each batch has three random streams of its own, so it does not depend on the other batches.
        for_recipe, for_fluctuation, for_noise = (
            [np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(batch, use))) for batch in group]
            for use in range(3)
        )
        recipes = [varied_recipe(rng) if varied else Recipe() for rng in for_recipe]
        if varied_materials:
            recipes = list(map(with_varied_materials, recipes, for_recipe))
        steps_h, courses = ferment(recipes, hours, faults, for_fluctuation if disturbed else (), hold_h)
        for i, rng in enumerate(for_noise):
            noise = probe_noise(rng, len(time_h)) if disturbed else {}
            own = {name: course[:, i] for name, course in courses.items()}
            tags, truth = _record(time_h, steps_h, own, noise)
            conditions = replace(recipes[i], start_volume=recipes[i].start_volume * scale).conditions
            for_probe = np.random.SeedSequence(seed, spawn_key=(group[i], 3))
            measured = spectrometer.measure(steps_h, own, time_h[-1], for_probe, faults) if spectra else None
            runs.append(Run(time_h.copy(), tags * factors, truth, conditions, measured))
    return runs


def _record(time_h: Array, steps_h: Array, courses: dict[str, Array], noise: dict[str, Array]) -> tuple[Array, Array]:
    """Turn one batch's courses at the integration steps `steps_h` into rows of noisy tags and of true values."""
    columns = {}
    for name, course in courses.items():
        if name in RATES:
            columns[name] = _step_means(time_h, steps_h, course)
        else:
            columns[name] = np.interp(time_h, steps_h, course)
    for name, error in noise.items():
        columns[name] = np.maximum(columns[name] + error, 0.0)
    tags, truth = (np.column_stack([columns[name] for name in names]) for names in (TAGS, ANALYTES))
    return tags, truth


def _step_means(time_h: Array, steps_h: Array, flow: Array) -> Array:
    """Return a flow's mean between each row and the one before. The first row has the flow at the start."""
    total = np.concatenate([[0.0], np.cumsum(flow[:-1] * np.diff(steps_h))])
    means = np.diff(np.interp(time_h, steps_h, total)) / np.diff(time_h)
    return np.concatenate([flow[:1], np.maximum(means, 0.0)])


def _check(batches: int, seed: int, hours: float, step_h: float, hold_h: float, faults: Sequence[Fault]) -> None:
    if batches < 1:
        raise UserError(f"Cannot simulate {batches} batches. Ask for 1 or more.")
    if seed < 0:
        raise UserError(f"The seed {seed} is negative. Use a whole number from 0 up.")
    if not 0 < hours <= MAX_BATCH_H:
        raise UserError(f"A batch cannot last {hours:g} hours. Give more than 0 and at most {MAX_BATCH_H}.")
    if not MIN_STEP_H - 1e-9 <= step_h <= hours:
        raise UserError(f"A step of {step_h:g} h is out of range. Give one from a minute to {hours:g} h.")
    if not HOLD_H - 1e-9 <= hold_h <= SMOOTHING_H:
        raise UserError(f"A disturbance cannot hold for {hold_h:g} h. Give {HOLD_H:g} to {SMOOTHING_H:g} h.")
    for fault in faults:
        if fault.start_h >= hours:
            raise UserError(
                f"The {fault.target} fault starts at {fault.start_h:g} h, but the batch ends at {hours:g} h."
                " Start it earlier, or lengthen the batch."
            )


def _check_probe(spectra: bool, batch_hours: float, faults: Sequence[Fault]) -> None:
    if not spectra and any(fault.target == PROBE for fault in faults):
        raise UserError(f"A fault of {PROBE} needs the spectrometer. Add --spectra.")
    if spectra and (count := batch_hours / spectrometer.EVERY_H) > MAX_SPECTRA:
        raise UserError(
            f"That would be {count:,.0f} spectra, and the limit is {MAX_SPECTRA:,}. Ask for fewer or shorter batches."
        )
