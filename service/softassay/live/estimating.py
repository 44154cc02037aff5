"""Running sensors on frames, many vessels in one call of a model. A failure stays with the sensor that had it."""

from datetime import tzinfo
from functools import partial
from typing import NamedTuple

import numpy as np

from softassay.formulas.inputs import advance_from_raw
from softassay.live.faults import describe
from softassay.live.lifecycle import LiveBatch
from softassay.live.sensor import SensorRun, ages
from softassay.live.state import SensorEstimates
from softassay.store.frames import Frames
from softassay_models.data.arrays import Bools, Floats, part_of
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.sensor_model import SensorModel


class Job(NamedTuple):
    """Frames of one batch that one sensor has to estimate."""

    run: SensorRun
    batch: LiveBatch
    frames: Frames
    zone: tzinfo
    """The plant's time zone."""


def estimate(jobs: list[Job]) -> list[SensorEstimates]:
    """Run jobs that have the same model and the same number of frames in a single call of the model."""
    results = _run_model(jobs)
    made = []
    for run, batch, frames, _ in jobs:
        if wired := run.wired:
            estimates = results[run]
            try:
                wired.model.check_recipe(batch.recipe, estimates)
                rates = run.rates.advance(ages(frames, batch), frames, estimates) if run.rates else None
                wired.wiring.to_plant_units(estimates)
                if rates:
                    estimates = Estimates.joined([estimates, rates], axis=1)
            except Exception as error:
                run.stop("the model failed", error)
        if run.wired is None:
            estimates = Estimates.blank((len(frames), len(run.sensor.analytes)))
            estimates.lower_quality(..., Quality.BAD, run.fault)
        if not batch.start_known:
            estimates.lower_quality(..., Quality.UNCERTAIN, "the inoculation was not seen; enter the batch's start")
        if outages := batch.open_outages:
            reason = f"this may be another batch after {outages[0].hours:.1f} h without data; confirm or split it"
            estimates.lower_quality(frames.time >= outages[0].until, Quality.UNCERTAIN, reason)
        made.append(SensorEstimates(run.sensor, frames.time, ages(frames, batch), estimates))
    return made


def _run_model(jobs: list[Job]) -> dict[SensorRun, Estimates]:
    """Return the estimates of the runs that have not stopped, in the model's units."""
    runs, taken, of_spectra = [], [], []
    for run, batch, frames, zone in jobs:
        run.use_clock(batch, zone)
        if wired := run.wired:
            try:
                arrays, spectral = run.take(frames, batch, wired.wiring), run.calibrated(frames, batch)
            except Exception as error:
                run.stop("the model's inputs cannot be made", error)
            else:
                model, calculation, run.fault = wired.model, wired.wiring.calculation, ""
                runs.append(run)
                taken.append(arrays)
                of_spectra.append(spectral)
    if not runs:
        return {}
    age, values, uncertain = (np.array(arrays) for arrays in zip(*taken, strict=True))
    calibrated = np.array(of_spectra) if runs[0].probe else None
    advance = partial(_advance_safely, model, runs, calibrated=calibrated)
    estimates = advance_from_raw(calculation, runs, advance, age, values, uncertain)
    return {run: estimates[index] for index, run in enumerate(runs)}


def _advance_safely(
    model: SensorModel, runs: list[SensorRun], age: Floats, values: Floats, uncertain: Bools, calibrated: Floats | None
) -> Estimates:
    """Advance the model so that its failure on one vessel stops neither the others nor that vessel's later frames."""
    states = [run.state for run in runs if run.state]
    before = [each.state for each in states]
    try:
        estimates = model.advance(states, age, values, uncertain, calibrated)
    except Exception as error:
        if len(states) > 1:
            for each, saved in zip(states, before, strict=True):
                each.state = saved
            alone = (slice(index, index + 1) for index in range(len(states)))
            parts = [
                _advance_safely(model, runs[i], age[i], values[i], uncertain[i], part_of(calibrated, i)) for i in alone
            ]
            return Estimates.joined(parts)
        runs[0].fault = f"the model failed: {describe(error)}"
        estimates = Estimates.blank((*age.shape, len(model.card.analytes)))
        estimates.lower_quality(..., Quality.BAD, runs[0].fault)
    if (not_finite := ~np.isfinite(estimates.upper - estimates.lower) & (estimates.quality != Quality.BAD)).any():
        estimates.lower_quality(not_finite, Quality.BAD, "the model gave no finite number")
    return estimates
