"""A formula as a sensor's model: frames in, estimates out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, part_of
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import Ledger, mass_balance
from softassay_models.data.wording import ShownTag, Wording
from softassay_models.formula_sensor.calibration import rounded
from softassay_models.formula_sensor.regression import Guesses
from softassay_models.formula_sensor.state import GAP_H, FormulaState, Knowledge
from softassay_models.sensor_model import SensorModel
from softassay_models.uncertainty.batch_state import ADDITION_SD
from softassay_models.uncertainty.residuals import Z90

# A formula learns from this many batches before the present one.
EARLIER_BATCHES = 5
# The assays bear out only values and ages that are within this share of their range from that range.
MAX_EXTRAPOLATION = 0.5
# A good interval reaches at most this share of the estimate, or of half the assays' range, to either side.
MAX_HALF_WIDTH = 0.3


@dataclass(frozen=True)
class FormulaModel(SensorModel):
    """A formula for one analyte that is linear in its coefficients. The card's inputs are its terms.

    The model never changes. What it has learnt follows from the assays in a batch's ledger.
    """

    weights: Floats
    """(1 + inputs, 1 + coefficients): turns a constant 1 and the inputs into the formula's parts."""

    @cached_property
    def guesses(self) -> dict[str, float | None]:
        """The first guess of each coefficient, in the order of the parts."""
        if self.card.formula is None:
            raise ValueError("the card has no formula")
        return dict(sorted(self.card.formula.guesses.items()))

    @cached_property
    def analyte(self) -> ShownTag:
        (analyte,) = self.card.analytes
        return ShownTag(analyte.name, analyte.unit)

    @property
    def gap_h(self) -> float:
        return GAP_H

    def start_batch(self, ledger: Ledger | None = None) -> FormulaState:
        guesses: Guesses = tuple(self.guesses.values())
        wording = Wording([ShownTag(variable.name, variable.unit) for variable in self.card.inputs])
        return FormulaState(ledger or Ledger(), guesses, wording)

    def self_test(self) -> None:
        if self.weights.shape != (1 + len(self.card.inputs), 1 + len(self.guesses)):
            raise ValueError("the card does not describe the arrays")
        if not np.isfinite([*self.weights.ravel(), *filter(None, self.guesses.values())]).all():
            raise ValueError("a weight or a guess is not a number")
        self.advance([self.start_batch()], np.zeros((1, 1)), np.ones((1, 1, len(self.card.inputs))))

    def advance(
        self,
        batch_states: Sequence[FormulaState],
        age: Floats,
        values: Floats,
        doubtful: Bools | None = None,
        calibrated: Floats | None = None,
    ) -> Estimates:
        estimates, every_frame = Estimates.blank((*age.shape, 1)), np.arange(age.shape[1])
        for vessel, state in enumerate(batch_states):
            own_doubtful = part_of(doubtful, vessel)
            estimates[vessel] = self.advance_selected(state, age[vessel], values[vessel], own_doubtful, every_frame)
        return estimates

    def advance_selected(
        self,
        batch_state: FormulaState,
        age: Floats,
        values: Floats,
        doubtful: Bools | None,
        wanted: Ints,
        calibrated: Floats | None = None,
    ) -> Estimates:
        parts = self.weights[0] + values @ self.weights[1:]
        if len(age):
            batch_state.take(age, parts)
        frames, order = np.unique(wanted, return_inverse=True)
        age, parts, missing = age[frames], parts[frames], ~np.isfinite(values[frames])
        estimates = Estimates.blank((len(frames), 1))
        if len(frames):
            for period, knowledge in batch_state.periods(age):
                self._estimate(batch_state, knowledge, age[period], parts[period], estimates[period, 0])
        estimates.reason[missing.any(axis=1)] = ""
        for index, tag in enumerate(batch_state.wording.tags):
            if missing[:, index].any():
                estimates.lower_quality(missing[:, index], Quality.BAD, f"{tag.name} has no value")
            if doubtful is not None and (marked := doubtful[frames, index] & ~missing[:, index]).any():
                estimates.lower_quality(marked, Quality.UNCERTAIN, f"{tag.name} rests on uncertain or missing readings")
        return estimates[order]

    def _estimate(
        self, state: FormulaState, knowledge: Knowledge, age: Floats, parts: Floats, estimates: Estimates
    ) -> None:
        """Fill in the estimates (frames,) of frames between which the ledger does not change."""
        calibration = knowledge.calibration
        value, half_width, formula = calibration.predict(state.number, age, parts)
        self._mark(knowledge, age, value, half_width, estimates)
        if knowledge.additions:
            # The batch's last assay has measured what was added before it, so only later additions are uncertain.
            assayed_h = max((each.time_h for each in calibration.used if each.batch == state.number), default=-np.inf)
            later = [addition for addition in knowledge.additions if addition.time_h >= assayed_h]
            dilution, added = (each[:, 0] for each in mass_balance(knowledge.additions, age, 1))
            value, formula = value * dilution + added, formula * dilution + added
            half_width = np.hypot(half_width * dilution, Z90 * ADDITION_SD * mass_balance(later, age, 1)[1][:, 0])
        floor = -np.inf if calibration.is_signed else 0.0
        estimates.value[:], estimates.uncorrected[:] = np.maximum(value, floor), np.maximum(formula, floor)
        estimates.lower[:], estimates.upper[:] = np.maximum(value - half_width, floor), estimates.value + half_width
        if (unknown := np.isnan(value)).any():
            estimates.reason[unknown] = ""
            estimates.lower_quality(unknown, Quality.BAD, self._why_unknown(len(calibration.used)))

    def _why_unknown(self, assays: int) -> str:
        name, unknown = self.analyte.name, [name for name, guess in self.guesses.items() if guess is None]
        if assays:
            return f"the formula needs another assay of {name}: {assays} so far cannot settle its coefficients"
        cause = f": there is no first guess of {', '.join(unknown)}" if unknown else ""
        return f"the formula needs an assay of {name}{cause}"

    def _mark(self, knowledge: Knowledge, age: Floats, value: Floats, half_width: Floats, estimates: Estimates) -> None:
        """Make those estimates uncertain that the assays do not bear out. The numbers are without additions."""
        calibration, analyte = knowledge.calibration, self.analyte
        last_used = max((each[:2] for each in calibration.used), default=())
        for _, slip in knowledge.slips:
            if slip[:2] >= last_used:
                found, expected = rounded(analyte, slip.value), rounded(analyte, calibration.slips[slip])
                reason = f"the assay of {found} at {slip.time_h:.1f} h is left out, since the others imply {expected}"
                estimates.lower_quality(..., Quality.UNCERTAIN, reason)
        if doubt := calibration.doubt(analyte):
            return estimates.lower_quality(..., Quality.UNCERTAIN, doubt)
        low, high = calibration.assayed_range
        if (beyond := np.maximum(low - value, value - high) > MAX_EXTRAPOLATION * (high - low)).any():
            reason = f"the formula has been checked only from {low:.3g} to {rounded(analyte, high)}"
            estimates.lower_quality(beyond, Quality.UNCERTAIN, reason)
        oldest_h = max(sample.time_h for sample in calibration.used)
        if (late := age > (1 + MAX_EXTRAPOLATION) * oldest_h).any():
            reason = f"the formula has been checked only up to an age of {oldest_h:.1f} h"
            estimates.lower_quality(late, Quality.UNCERTAIN, reason)
        if (wide := half_width > MAX_HALF_WIDTH * np.maximum(np.abs(value), (high - low) / 2)).any():
            reason = f"the interval is wider than ±{100 * MAX_HALF_WIDTH:.0f} %; an assay would narrow it"
            estimates.lower_quality(wide, Quality.UNCERTAIN, reason)
