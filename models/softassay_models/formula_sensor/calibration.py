"""What some assays say about a formula: its coefficients, its slips, and whether it is borne out.

It depends only on which assays stand, and not on the order in which they were entered.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats, rmse
from softassay_models.data.wording import ShownTag
from softassay_models.formula_sensor.regression import GUESS_SD, Guesses, Prediction, Regression, Sample
from softassay_models.formula_sensor.slips import find_slips
from softassay_models.uncertainty.residuals import Z90

# A formula learns from this many of the latest assays.
MAX_SAMPLES = 60
# It is judged on the latest assays that it could predict, once there are enough of them.
JUDGED_ASSAYS, MIN_JUDGED = 8, 5
# On those, the formula's own error may be this share of their size, and of the error of the earlier assays' mean.
MAX_RELATIVE_ERROR, MAX_ERROR_AGAINST_MEAN = 0.2, 0.5
MAX_MISSES = 2
# An assay this many half-widths from its prediction raises a doubt on its own, until the next one comes.
SURPRISE = 2
# A number means nothing if its interval reaches this many times as far as the number itself and every assay.
MEANINGLESS_WIDTH = 3
# An analyte is taken to have a sign if an assay is below zero by this share of the largest.
SIGNED_SHARE = 0.05


class Trial(NamedTuple):
    """An assay, and what was predicted for it from the assays that were sampled before it."""

    assay: float
    value: float
    half_width: float
    formula: float
    earlier_mean: float


def _predict(regression: Regression | None, guesses: Guesses, batch: int, age_h: Floats, parts: Floats) -> Prediction:
    """Predict from the assays or, without any, from the guesses. The value is NaN where they give no basis for one."""
    if regression:
        value, half_width, formula = regression.predict(batch, age_h, parts)
        has_basis = half_width <= MEANINGLESS_WIDTH * np.maximum(np.abs(value), regression.level)
    else:
        contributions = parts * np.array([1.0, *guesses], float)
        value = formula = contributions.sum(axis=1)
        half_width = Z90 * GUESS_SD * np.linalg.norm(contributions, axis=1)
        has_basis = half_width > 0
    return Prediction(np.where(has_basis, value, np.nan), half_width, formula)


def _regression(samples: tuple[Sample, ...], guesses: Guesses) -> Regression | None:
    """Assays that are all zero give no scale, and so teach nothing yet."""
    return Regression.fit(samples, guesses) if any(sample.value for sample in samples) else None


@lru_cache(maxsize=1024)
def _trial(sample: Sample, earlier: tuple[Sample, ...], guesses: Guesses) -> Trial | None:
    if (regression := _regression(earlier, guesses)) is None:
        return None
    predicted = _predict(regression, guesses, sample.batch, np.array([sample.time_h]), np.array([sample.parts]))
    value, half_width, formula = (float(each[0]) for each in predicted)
    earlier_mean = float(np.mean([each.value for each in earlier]))
    return None if np.isnan(value) else Trial(sample.value, value, half_width, formula, earlier_mean)


@dataclass(frozen=True)
class Calibration:
    """A formula as some samples leave it."""

    guesses: Guesses
    used: tuple[Sample, ...]
    slips: dict[Sample, float]
    """The samples that were left out, each with what the others imply for it."""
    regression: Regression | None
    trials: tuple[Trial, ...]
    """The latest, oldest first."""

    def predict(self, batch: int, age_h: Floats, parts: Floats) -> Prediction:
        """Predict a batch's assays. The value is NaN where there is no basis for one."""
        return _predict(self.regression, self.guesses, batch, age_h, parts)

    def coefficients(self) -> list[tuple[float, float]]:
        """Return each coefficient and the half-width of its interval. It is NaN until the assays settle it."""
        if self.regression is None:
            return [(np.nan, np.nan)] * len(self.guesses)
        values, half_widths = self.regression.coefficients()
        largest_terms = np.abs([sample.parts[1:] for sample in self.used]).max(axis=0)
        reach = half_widths * largest_terms
        is_settled = (reach > 0) & (reach <= MEANINGLESS_WIDTH * self.regression.level)
        return list(zip(np.where(is_settled, values, np.nan).tolist(), half_widths.tolist(), strict=True))

    @property
    def assayed_range(self) -> tuple[float, float]:
        values = [sample.value for sample in self.used]
        return min(values, default=0.0), max(values, default=0.0)

    @property
    def is_signed(self) -> bool:
        """Whether the analyte can be below zero."""
        low, high = self.assayed_range
        return low < -SIGNED_SHARE * abs(high)

    @property
    def is_borne_out(self) -> bool:
        return self.doubt(ShownTag("", None)) is None

    def doubt(self, analyte: ShownTag) -> str | None:
        """Say why the assays do not bear the formula out, or return None if they do."""
        if (count := len(self.trials)) < MIN_JUDGED:
            basis = "the formula" if self.regression else "the formula rests on its first guesses, and"
            return f"{basis} has been checked against {count} of the {MIN_JUDGED} assays that it needs"
        assay, value, half_width, formula, earlier_mean = np.array(self.trials).T
        error, size = rmse(formula - assay), rmse(assay)
        missed = f"the formula missed the last {count} assays by {rounded(analyte, error)} (RMSE)"
        if error > MAX_RELATIVE_ERROR * size:
            return f"{missed}; the limit is {rounded(analyte, MAX_RELATIVE_ERROR * size)}"
        if error > MAX_ERROR_AGAINST_MEAN * (mean_error := rmse(earlier_mean - assay)):
            return f"{missed}, and a constant by {rounded(analyte, mean_error)}; it must be twice as close"
        if (misses := np.count_nonzero(np.abs(value - assay) > half_width)) > MAX_MISSES:
            return f"the formula's interval missed {misses} of the last {count} assays"
        if abs(value[-1] - assay[-1]) > SURPRISE * half_width[-1]:
            found, expected = rounded(analyte, assay[-1]), rounded(analyte, value[-1])
            return f"the last assay was {found}, where the formula expected {expected}"
        return None


def rounded(analyte: ShownTag, value: float) -> str:
    """Return an amount for a reason, to three digits."""
    return analyte.amount(float(f"{value:.3g}"))


@lru_cache(maxsize=256)
def calibrate(samples: tuple[Sample, ...], guesses: Guesses) -> Calibration:
    """Learn from samples that are in the order of sampling."""
    latest = samples[-MAX_SAMPLES:]
    slips = {latest[index]: expected for index, expected in find_slips(latest, guesses).items()}
    used = tuple(sample for sample in latest if sample not in slips)
    trials = []
    for sample in used[-JUDGED_ASSAYS:]:
        earlier = tuple(each for each in used if (each.batch, each.time_h) < (sample.batch, sample.time_h))
        if trial := _trial(sample, earlier, guesses):
            trials.append(trial)
    return Calibration(guesses, used, slips, _regression(used, guesses), tuple(trials))
