"""Tells a continuous process, such as a chemostat, from a batch process, by its training runs."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats, evenly
from softassay_models.data.batch import Batch, usual_length_h

# A quantity follows age if a parabola that the runs share explains TREND + CHANCE_TREND / runs of the variance of
# its ranks. Slow disturbances give one run a trend by chance, but not the same trend to many runs.
TREND, CHANCE_TREND = 0.25, 0.4
# A process is not continuous if more than this share of its tags follow age.
TRENDING_TAGS_SHARE = 1 / 3
# A continuous culture needs several changes of volume to settle, so runs that are shorter than this are batches.
MIN_LENGTH_H = 48.0
MIN_POINTS, MAX_POINTS = 6, 500


def _correlations_with_age(age: Floats, values: Floats) -> Floats | None:
    """Return the correlations of one quantity with a line and with a parabola, or None if it has too few values.

    It uses ranks, so that a short start-up weighs little, however far it is from the steady state.
    """
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[evenly(len(rows), MAX_POINTS)]
    if len(np.unique(age[rows])) < MIN_POINTS or not np.ptp(values[rows]):
        return None
    basis, triangle = np.linalg.qr(np.vander(age[rows] - age[rows].mean(), 3, increasing=True))
    _, which, counts = np.unique(values[rows], return_inverse=True, return_counts=True)
    centred = (np.cumsum(counts) - counts / 2)[which] - len(rows) / 2  # Equal values share their mean rank.
    correlations: Floats = centred @ basis * np.sign(triangle.diagonal()) / np.linalg.norm(centred)
    return correlations[1:]


def _follow_age(runs: Sequence[tuple[Floats, Floats]]) -> list[bool]:
    """Return, for each column that can be judged, whether it follows age. A run is its ages and its values."""
    verdicts = []
    for column in range(runs[0][1].shape[1]):
        each_run = [_correlations_with_age(age, values[:, column]) for age, values in runs]
        if known := [each for each in each_run if each is not None]:
            explained = np.square(np.mean(known, axis=0)).sum()
            verdicts.append(bool(explained > TREND + CHANCE_TREND / len(known)))
    return verdicts


def ever_rising(batches: Sequence[Batch]) -> Bools:
    """Return for each tag whether it never falls and keeps rising, as a totaliser does."""
    steps = [
        np.concatenate([np.diff(column[~np.isnan(column)]) for column in columns])
        for columns in zip(*(batch.values.T for batch in batches), strict=True)
    ]
    return np.array([(each >= 0).all() and np.count_nonzero(each) >= MIN_POINTS * len(batches) for each in steps])


def is_continuous(batches: Sequence[Batch]) -> bool:
    """Return whether the runs are long and stationary: no analyte follows age, and few tags do.

    Totalisers rise in any process, so they do not count. With too little data to tell, it is a batch process.
    """
    if usual_length_h(batches) < MIN_LENGTH_H:
        return False
    analytes = _follow_age([(batch.assay_time_h, batch.assays) for batch in batches])
    if not analytes or any(analytes):
        return False
    if not batches[0].values.shape[1]:
        return True
    levels = ~ever_rising(batches)
    tags = _follow_age([(batch.time_h, batch.values[:, levels]) for batch in batches])
    return bool(tags) and sum(tags) <= TRENDING_TAGS_SHARE * len(tags)
