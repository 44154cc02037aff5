"""Past batches' assays as curves over one grid of evenly spaced ages."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.conditions import INITIAL_PREFIX


def assay_series(batch: Batch, analyte: int, name: str) -> tuple[Floats, Floats]:
    """Return the ages and values of a batch's assays. They begin with its initial value, if that is a condition."""
    measured = ~np.isnan(batch.assays[:, analyte])
    ages, values = batch.assay_time_h[measured], batch.assays[measured, analyte]
    initial = batch.conditions.get(INITIAL_PREFIX + name)
    if isinstance(initial, float | int) and ages[0] > 0:
        return np.append(0.0, ages), np.append(initial, values)
    return ages, values


def _gaussian(distance_h: Floats, width_h: float) -> Floats:
    return np.exp(-0.5 * (distance_h / width_h) ** 2)


def joined_curves(series: Sequence[tuple[Floats, Floats]], grid: Floats, trend_h: float) -> Floats:
    """Return each batch's assays, joined by straight lines, at the ages of the grid: (batches, ages).

    Before its first assay and after its last, a batch follows the trend of those that have assays there. So a short
    batch neither looks like one that stalled, nor makes the mean jump where it ends. The trend is a mean over about
    `trend_h`; otherwise all batches would copy the scatter between the last two assays of the longest.
    """
    curves = np.array([np.interp(grid, ages, values) for ages, values in series])
    # The part (batches, steps) of each step of the grid that lies between a batch's first and last assay.
    covered = np.diff([np.clip(grid, ages[0], ages[-1]) for ages, _ in series]) / grid[1]
    kernel, batches = _gaussian(grid[1:] - grid[1:, None], trend_h), covered.sum(axis=0)
    trend = np.minimum(batches, 1) * (kernel @ np.diff(curves).sum(axis=0)) / np.maximum(kernel @ batches, 1)
    borrowed = np.cumsum(np.pad((1 - covered) * trend, ((0, 0), (1, 0))), axis=1)
    # What a batch borrows before its first assay is counted backwards from there.
    first_points = np.searchsorted(grid[:-1], [ages[0] for ages, _ in series])
    joined: Floats = curves + borrowed - np.take_along_axis(borrowed, first_points[:, None], axis=1)
    return joined


def smoothed(curves: Floats, grid: Floats, width_h: float) -> Floats:
    """Smooth curves (batches, ages) by local linear regression, which keeps their slopes at the ends."""
    distance_h = grid - grid[:, None]  # (ages smoothed, ages used)
    kernel = _gaussian(distance_h, width_h)
    first, second = ((kernel * distance_h**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights = kernel * (second - distance_h * first)
    smooth: Floats = curves @ (weights / weights.sum(axis=1, keepdims=True)).T
    return smooth
