"""The rules that tell a believable assay from a slip, by the estimate and by the assays of past batches."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.uncertainty.forecast import Forecaster

# An assay is held if it is FAR_SD standard deviations off. If it is also off by SLIP_FACTOR, as after a slip of the
# decimal point, SURPRISE_SD are enough. One that is only SURPRISE_SD off is used, but it is doubtful.
FAR_SD, SURPRISE_SD, SLIP_FACTOR = 10.0, 4.0, 6.0
# An assay that is off by SLIP_FACTOR is doubtful from this many standard deviations on, if past batches differ too.
HIDDEN_SLIP_SD = 1.0
# Standard deviations never hold an assay that is off by less than this many times the model's validation RMSE.
MIN_HELD_RMSES = 3.0
# An analyser's noise can take a concentration below zero by this share of the highest past assay.
NEGATIVE_SHARE = 0.05
# Only a person releases an assay that is this many times the highest value known. A batch can be started with much
# more substrate than past batches were, so the factor is larger during the first START_SHARE of its usual length.
OUTSIDE_FACTOR, OUTSIDE_FACTOR_AT_START, START_SHARE = 3.0, 6.0, 0.1
# An assay is far above its age if it is this many times what any batch had within AGE_SHARE of a batch's length.
# That counts only where those batches agreed with each other to within AGREEMENT_FACTOR.
ABOVE_AGE_FACTOR, AGE_SHARE, AGREEMENT_FACTOR = 2.0, 0.03, 6.0
# An estimate is clearly above a value if it is this many standard deviations above it.
CLEAR_SD = 2.0
# A held assay is confirmed if the next one is off in the same direction, by more than this share as much.
CONFIRMING_SHARE = 0.5
# An assay matches a value if it is within MATCH_SD standard deviations, and within MATCH_FACTOR, of it.
MATCH_SD, MATCH_FACTOR = 3.0, 1.5
# Two assays that are too high by one factor, of at least this size, share a wrong unit or dilution.
UNIT_FACTOR = 3.0


@dataclass(frozen=True)
class Comparison:
    """An assay beside what was expected of it. All numbers are concentrations in the broth, additions included."""

    value: float
    time_h: float
    expected: float
    """The corrected estimate at the sampling time."""
    sd: float
    """The standard deviation of the difference between `value` and `expected`."""
    previous: float
    """The latest used assay of the batch; 0 if there is none."""
    error: float
    """The model's validation RMSE."""
    past: Forecaster
    """Holds the assays of past batches."""

    @property
    def difference(self) -> float:
        return self.value - self.expected

    @property
    def is_at_start(self) -> bool:
        return self.time_h <= START_SHARE * self.past.end_h

    @property
    def is_impossible(self) -> bool:
        """Whether the assay is no number, or is clearly below zero for an analyte that cannot be."""
        if not math.isfinite(self.value):
            return True
        return self.past.floor is not None and self.value < self.past.floor - NEGATIVE_SHARE * self.past.largest

    @property
    def is_far_outside(self) -> bool:
        """Whether the assay is several times as large as the estimate and as every assay of past batches."""
        factor = OUTSIDE_FACTOR_AT_START if self.is_at_start else OUTSIDE_FACTOR
        return abs(self.value) > factor * max(self.past.largest, abs(self.expected))

    @property
    def _is_surprising(self) -> bool:
        return abs(self.difference) > SURPRISE_SD * self.sd

    @property
    def is_doubtful(self) -> bool:
        """Whether the assay is so far from what was expected that the next one must confirm it."""
        if self.is_implausible or self._may_be_hidden_slip:
            return True
        # Training batches are seldom sampled often enough at the start for the interval to be exact there.
        if not self._is_surprising or (self.is_at_start and self._is_within_model_error):
            return False
        # An assay that is much nearer to past batches than the estimate is shows an error of the model.
        usual = self.past.mean_at(self.time_h)
        return abs(self.value - usual) > abs(self.expected - usual) / 2

    @property
    def _may_be_hidden_slip(self) -> bool:
        """Whether the assay is off by a slip's factor and unlike past batches, although a wide interval allows it."""
        if abs(self.difference) < HIDDEN_SLIP_SD * self.sd or not self.differs_by(SLIP_FACTOR):
            return False
        past = self.past.curves_at(np.array([self.time_h]))
        return bool(self.value < past.min() / ABOVE_AGE_FACTOR or self.value > ABOVE_AGE_FACTOR * past.max() > 0)

    @property
    def _is_within_model_error(self) -> bool:
        return abs(self.difference) < MIN_HELD_RMSES * self.error

    @property
    def is_implausible(self) -> bool:
        """Whether the assay is too far from what was expected to be believed by itself."""
        # Near zero every factor is large and every interval narrow, so only past batches can tell a slip there.
        if self._is_within_model_error:
            return self._is_far_above_its_age
        if self.differs_by(SLIP_FACTOR):
            return self._is_surprising
        return abs(self.difference) > FAR_SD * self.sd

    def differs_by(self, factor: float) -> bool:
        """Return whether the larger of the assay and the estimate is more than `factor` times the smaller."""
        small, large = sorted((abs(self.value), abs(self.expected)))
        return large > factor * small

    @property
    def _is_far_above_its_age(self) -> bool:
        """Whether past batches agreed on a level at this age, and the assay is far above that and all else known."""
        if self.value <= ABOVE_AGE_FACTOR * max(self.expected - CLEAR_SD * self.sd, self.previous):
            return False
        nearby = self.past.curves_at(self.time_h + AGE_SHARE * self.past.end_h * np.linspace(-1, 1, 7))
        low, high = float(nearby.min()), float(nearby.max())
        return high < AGREEMENT_FACTOR * low and self.value > ABOVE_AGE_FACTOR * high

    @cached_property
    def _reference(self) -> float:
        """The value that a slip is measured from: the estimate or, if that is lost in its error, past batches' mean."""
        return self.expected if self.expected > CLEAR_SD * self.sd else self.past.mean_at(self.time_h)

    def _matches_after_dividing_by(self, factor: float) -> bool:
        repaired, reference = self.value / factor, self._reference
        is_near = abs(repaired - reference) < MATCH_SD * self.sd
        return is_near and reference / MATCH_FACTOR < repaired < reference * MATCH_FACTOR

    @property
    def is_decimal_slip(self) -> bool:
        """Whether the assay would be as expected with its decimal point in another place."""
        if min(self.value, self._reference) <= 0:
            return False
        places = round(math.log10(self.value) - math.log10(self._reference))
        return places != 0 and self._matches_after_dividing_by(10.0**places)

    def is_off_like(self, earlier: "Comparison") -> bool:
        """Return whether the assay is off in the same direction as a held one, and by enough to confirm it."""
        first, second = earlier.difference, self.difference
        if earlier._is_within_model_error:  # It was held for its distance from past batches, not from the estimate.
            first, second = (each.value - self.past.mean_at(each.time_h) for each in (earlier, self))
        return first * second > CONFIRMING_SHARE * first**2

    def repeats_slip_of(self, earlier: "Comparison") -> bool:
        """Return whether both assays would be as expected with another decimal point, unit or dilution."""
        if self.is_decimal_slip and earlier.is_decimal_slip:
            return True
        if not 0 < UNIT_FACTOR * earlier._reference < earlier.value:
            return False
        return self._matches_after_dividing_by(earlier.value / earlier._reference)
