"""The readings of all batches, thinned so that they can be overlaid in a plot."""

from collections.abc import Sequence

import numpy as np

from softassay_models.analysis.influence import coarse
from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.features.impossible import without_impossible_readings
from softassay_models.features.screening import GAP_STEPS
from softassay_models.review.result import Curves
from softassay_models.spectral.axis import binned

# A curve has between MIN_POINTS and MAX_POINTS, so that all curves together have about ALL_POINTS.
MIN_POINTS, MAX_POINTS, ALL_POINTS = 40, 400, 150_000
MEDIAN_SPECTRA = 25


def thinned_curves(batches: Sequence[Batch], inputs: Sequence[Variable], gap_h: float) -> list[Curves]:
    """Return each batch's curves, broken at its gaps. An impossible reading would flatten them, so it is left out."""
    points = int(np.clip(ALL_POINTS // (len(batches) * max(len(inputs), 1)), MIN_POINTS, MAX_POINTS))
    curves = []
    for batch in without_impossible_readings(batches):
        ages, values = coarse(batch, points)
        waits_h = np.diff(ages, prepend=ages[0])
        resumed = np.flatnonzero(waits_h > max(gap_h, GAP_STEPS * float(np.median(waits_h))))
        ages, values = np.insert(ages, resumed, ages[resumed]), np.insert(values, resumed, np.nan, axis=0)
        tags = {variable.name: _rounded(column) for variable, column in zip(inputs, values.T, strict=True)}
        curves.append(Curves(ages.round(4).tolist(), tags, *_median_spectrum(batch)))
    return curves


def _rounded(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else float(f"{value:.6g}") for value in values.tolist()]


def _median_spectrum(batch: Batch) -> tuple[list[float], list[float | None]]:
    if not (spectra := batch.measured_spectra):
        return [], []
    some = spectra.intensities[evenly(len(spectra.time_h), MEDIAN_SPECTRA)]
    has_value, median = ~np.isnan(some).all(axis=0), np.full(len(spectra.axis), np.nan)
    median[has_value] = np.nanmedian(some[:, has_value], axis=0)
    axis, spectrum = binned(np.array([spectra.axis, median]), -(-len(median) // MAX_POINTS))
    return axis.round(4).tolist(), _rounded(spectrum)
