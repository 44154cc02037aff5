"""Learns the range of values that is usual for each tag at each age."""

from collections.abc import Sequence

import numpy as np
import scipy

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.curves import POINTS, AgeCurves

# A batch may be early or late, so the usual range at an age includes this many points of the age grid on either side.
AGE_SLACK = 7
# The share of sound values that may be taken for a fault, if the batches are normally distributed.
FALSE_FAULTS = 0.001
# A tag is at its set point while its mean is within this share of the envelope's width from its median over all ages.
SET_POINT_SHARE = 0.1


def _margin(batches: int) -> float:
    """Return by what share of its width the range of past batches is widened. Few batches show only a part of it."""
    return 0.15 + 1.5 / batches


def fit_envelope(
    series: Sequence[tuple[Floats, Floats]], curves: AgeCurves, min_margin: Floats, continuous: bool
) -> Floats:
    """Return (POINTS, 2 tags): the lowest, then the highest, usual values, from each batch's ages and values."""
    low, high = curves.mean.copy(), curves.mean.copy()
    for age, values in series:
        # Sparse rows leave points of the grid empty, so a batch also counts on the lines between its rows.
        between = curves.grid[(curves.grid > age[0]) & (curves.grid < age[-1])]
        lines = np.reshape([np.interp(between, age, column) for column in values.T], (low.shape[1], len(between))).T
        points, values = curves.nearest(np.r_[age, between]), np.vstack([values, lines])
        np.minimum.at(low, points, values)
        np.maximum.at(high, points, values)
    window = 2 * (POINTS if continuous else AGE_SLACK) + 1
    low, high = (
        scipy.ndimage.minimum_filter1d(low, window, axis=0),
        scipy.ndimage.maximum_filter1d(high, window, axis=0),
    )
    margin = np.maximum(_margin(len(series)) * (high - low), min_margin)
    return np.hstack([low - margin, high + margin])


def fit_fault_margins(curves: AgeCurves, envelope: Floats, batches: int) -> Floats:
    """Return (POINTS, tags): how far outside the envelope a value must be to mark a fault.

    For a tag that is held at a set point, any distance does. Other tags follow the culture, and a sound batch may well
    go further than a few past batches did.
    """
    low, high = np.split(envelope, 2, axis=1)
    return np.where(_at_set_point(curves, high - low), 0, _prediction_margin(batches) * (high - low))


def _at_set_point(curves: AgeCurves, widths: Floats) -> Bools:
    """Return (POINTS, tags): the ages around which a tag is at a level that it keeps for most of a batch."""
    level = np.abs(curves.mean - np.median(curves.mean, axis=0)) < SET_POINT_SHARE * np.median(widths, axis=0)
    held: Bools = scipy.ndimage.minimum_filter1d(level, 2 * AGE_SLACK + 1, axis=0) & (level.mean(axis=0) > 0.5)
    return held


def _prediction_margin(batches: int) -> float:
    """Return how far outside the envelope a sound batch may be, as a share of the envelope's width.

    That is Student's prediction limit for one more batch. The standard deviation in it is taken from the batches'
    range, whose expected size is given by Blom's formula for the largest of n normal values.
    """
    count = max(batches, 3)
    limit_sd = scipy.special.stdtrit(count - 1, 1 - FALSE_FAULTS / 2) * np.sqrt(1 + 1 / count)
    range_sd = 2 * scipy.special.ndtri((count - 0.375) / (count + 0.25))
    return max(float(limit_sd / (range_sd * (1 + 2 * _margin(count)))) - 0.5, 0.0)
