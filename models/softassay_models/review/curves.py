"""The readings of all batches, thinned so that they can be overlaid in a plot."""

from collections.abc import Sequence

import numpy as np

from softassay_models.analysis.influence import coarse
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.features.impossible import without_impossible_readings
from softassay_models.features.screening import GAP_STEPS
from softassay_models.review.result import Curves

# A curve has between MIN_POINTS and MAX_POINTS, so that all curves together have about ALL_POINTS.
MIN_POINTS, MAX_POINTS, ALL_POINTS = 40, 400, 150_000


def thinned_curves(batches: Sequence[Batch], inputs: Sequence[Variable], gap_h: float) -> list[Curves]:
    """Return each batch's curves, broken at its gaps. An impossible reading would flatten them, so it is left out."""
    points = int(np.clip(ALL_POINTS // (len(batches) * len(inputs)), MIN_POINTS, MAX_POINTS))
    curves = []
    for batch in without_impossible_readings(batches):
        ages, values = coarse(batch, points)
        waits_h = np.diff(ages, prepend=ages[0])
        resumed = np.flatnonzero(waits_h > max(gap_h, GAP_STEPS * float(np.median(waits_h))))
        ages, values = np.insert(ages, resumed, ages[resumed]), np.insert(values, resumed, np.nan, axis=0)
        tags = {
            variable.name: [None if np.isnan(value) else float(f"{value:.6g}") for value in column.tolist()]
            for variable, column in zip(inputs, values.T, strict=True)
        }
        curves.append(Curves(ages.round(4).tolist(), tags))
    return curves
