"""Lets the assays of one analyte correct the others, as a quick OD corrects a slow titer.

Residuals of two analytes are taken to share a part, whose size is their correlation on left-out batches. Another
analyte's assays then tell something only where they are newer than the analyte's own. This is cokriging with intrinsic
correlation (Wackernagel, 2003).
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.uncertainty.correction import Posterior

# The prior assumption that analytes err independently has the weight of this many batches.
PRIOR_BATCHES = 2
MIN_SHARED_SAMPLES = 6
# A weaker correlation is mostly chance, and would explain next to nothing.
LEAST_CORRELATION = 0.15
# The least eigenvalue of the correlation matrix. It keeps one analyte from ever standing in fully for another.
LEAST_EIGENVALUE = 0.1


def fit_correlations(errors: Floats, batch: Ints) -> Floats:
    """Return the correlations (analytes, analytes) of standardised left-out errors (samples, analytes), with gaps.

    Half of each comes from the errors themselves, and half from their changes between samples, which are more numerous.
    """
    errors = errors.clip(-3, 3)
    correlations = np.eye(errors.shape[1])
    for pair in combinations(range(errors.shape[1]), 2):
        shared = ~np.isnan(errors[:, pair]).any(axis=1)
        levels = errors[shared][:, pair]
        changes = np.diff(levels, axis=0)[np.diff(batch[shared]) == 0]
        if len(changes) >= MIN_SHARED_SAMPLES:
            sums = [each.T @ each for each in (levels, changes)]
            correlation = np.mean([each[0, 1] / np.sqrt(each[0, 0] * each[1, 1] + 1e-300) for each in sums])
            batches = len(np.unique(batch[shared]))
            correlations[pair] = correlations[pair[::-1]] = correlation * batches / (batches + PRIOR_BATCHES)
    correlations *= np.abs(correlations) >= LEAST_CORRELATION
    excess = max(LEAST_EIGENVALUE - np.linalg.eigvalsh(correlations)[0], 0)
    return (correlations + excess * np.eye(len(correlations))) / (1 + excess)


class CrossCorrection:
    """What the other analytes' newer assays tell of one analyte. It is false if there are none."""

    def __init__(self, analyte: int, posteriors: Sequence[Posterior], correlations: Floats) -> None:
        last_h = posteriors[analyte].last_used_h
        # A doubtful assay moves its own analyte, which says so. It must not move the others.
        self._others = [
            (other, now, replace(now, used=tuple(each for each in now.used if each.assay.time_h <= last_h)))
            for other, now in enumerate(posteriors)
            if now.last_used_h > last_h and not now.doubt and correlations[analyte, other]
        ]
        others = [other for other, _, _ in self._others]
        self._correlations = correlations[analyte, others]
        self._slopes = np.linalg.solve(correlations[np.ix_(others, others)], self._correlations)

    def __bool__(self) -> bool:
        return bool(self._others)

    def shift(self, covariates: Floats) -> Floats:
        """Return the shift (frames,) in standard deviations, at covariates (frames, analytes, columns)."""
        shift = np.zeros(len(covariates))
        for slope, (other, now, before) in zip(self._slopes, self._others, strict=True):
            mean, variance = before.predict_residual(covariates[:, other])
            shift += slope * (now.predict_residual(covariates[:, other])[0] - mean) / np.sqrt(variance)
        return shift
