"""What a formula remembers about one batch: its inputs at each sampling time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import last_at
from softassay_models.data.ledger import INSTANT_H, Addition, Assay, EarlierBatch, Ledger, mass_balance
from softassay_models.data.wording import Wording
from softassay_models.formula_sensor.calibration import Calibration, calibrate
from softassay_models.formula_sensor.regression import Guesses, Sample

# A sample that is further than this from a frame was drawn during an outage, and teaches nothing.
GAP_H = 1.0
# The first number of a checkpoint names its layout. Trained models use -2 and below.
CHECKPOINT_LAYOUT = -1.0


@dataclass(frozen=True)
class Knowledge:
    """What follows from a ledger between two of its change times."""

    calibration: Calibration
    additions: list[Addition]
    slips: list[tuple[Assay, Sample]]
    """Those of the present batch."""


def _samples(
    batch: int, assays: list[Assay], additions: list[Addition], source: EarlierBatch, age_h: float
) -> Iterator[tuple[Assay, Sample]]:
    usable = sorted(
        (each for each in assays if each.time_h in source.parts), key=lambda each: (each.time_h, each.value)
    )
    dilutions, added = mass_balance(additions, np.array([assay.time_h for assay in usable]), 1)
    for assay, dilution, amount in zip(usable, dilutions[:, 0].tolist(), added[:, 0].tolist(), strict=True):
        value, accepted = (assay.value - amount) / dilution, assay.accepted_h - INSTANT_H <= age_h
        yield assay, Sample(batch, assay.time_h, value, source.parts[assay.time_h], accepted)


class FormulaState:
    """All that a formula remembers about one batch. `FormulaModel.start_batch` makes one."""

    def __init__(self, ledger: Ledger, guesses: Guesses, wording: Wording) -> None:
        self.ledger, self.wording, self._guesses = ledger, wording, guesses
        self.state: Floats = np.full(2 + len(guesses), np.nan)
        """The last frame's age, and then the formula's parts at that frame."""
        self._parts: dict[float, tuple[float, ...]] = {}
        """The formula's parts by sampling time."""
        earlier = (batch.ledger.change_times_h - batch.lead_h for batch in ledger.earlier)
        self._change_times_h = np.unique(np.concatenate([ledger.change_times_h, *earlier]))
        self._knowledge: Knowledge | None = None
        self._period = -1

    @property
    def number(self) -> int:
        """The batch's number in its samples."""
        return len(self.ledger.earlier)

    def take(self, age: Floats, parts: Floats) -> None:
        """Take in the next frames. Each sample gets the last frame before it, once a later one has come."""
        rows, sampled_h = np.column_stack([age, parts]), self.ledger.sampled_h
        if not math.isnan(last_h := self.state[0]):
            rows, sampled_h = np.vstack([self.state, rows]), sampled_h[sampled_h + INSTANT_H >= last_h]
        sampled_h = sampled_h[sampled_h + INSTANT_H <= age[-1]]
        # A sample at inoculation comes before the first frame, and takes that one.
        for time_h, row in zip(sampled_h.tolist(), rows[np.maximum(last_at(rows[:, 0], sampled_h), 0)], strict=True):
            if time_h >= 0 and abs(time_h - row[0]) <= GAP_H + INSTANT_H and np.isfinite(row).all():
                self._parts.setdefault(time_h, tuple(row[1:].tolist()))
        self.state = rows[-1].copy()

    def periods(self, age: Floats) -> Iterator[tuple[slice, Knowledge]]:
        """Cut frames that have been taken in where the ledger changes, and yield each part with what was known."""
        periods, firsts = np.unique(np.searchsorted(self._change_times_h, age, side="right"), return_index=True)
        for period, first, end in zip(periods.tolist(), firsts.tolist(), [*firsts[1:], len(age)], strict=True):
            if self._knowledge is None or period != self._period:
                self._knowledge, self._period = self.knowledge_at(float(age[first])), period
            yield slice(first, end), self._knowledge

    def knowledge_at(self, age_h: float) -> Knowledge:
        """Return what the assays that are known at an age say, those of the earlier batches included."""
        samples: list[Sample] = []
        for number, batch in enumerate((*self.ledger.earlier, self.as_earlier(lead_h=0))):
            own_age_h = age_h + batch.lead_h
            assays = [assay for assay in batch.ledger.assays if assay.applies_at(own_age_h)]
            additions = [addition for addition in batch.ledger.additions if addition.applies_at(own_age_h)]
            pairs = list(_samples(number, assays, additions, batch, own_age_h))
            samples += [sample for _, sample in pairs]
        calibration = calibrate(tuple(samples), self._guesses)
        return Knowledge(calibration, additions, [pair for pair in pairs if pair[1] in calibration.slips])

    def as_earlier(self, lead_h: float = EarlierBatch.lead_h) -> EarlierBatch:
        """Return what a batch that is inoculated `lead_h` after this one can learn from it."""
        return EarlierBatch(replace(self.ledger, earlier=()), dict(self._parts), lead_h)

    @property
    def held(self) -> frozenset[int]:
        """The keys of the assays that are held for review.

        A held assay is kept out of training too, so a formula that is not borne out leaves its slips out unheld.
        """
        if self._knowledge is None or not self._knowledge.slips or not self._knowledge.calibration.is_borne_out:
            return frozenset()
        return frozenset(assay.key for assay, _ in self._knowledge.slips)

    def save(self) -> Floats:
        """Return a checkpoint: CHECKPOINT_LAYOUT, `state`, and each sampling time with its parts."""
        rows = ((time_h, *parts) for time_h, parts in self._parts.items())
        return np.concatenate([[CHECKPOINT_LAYOUT], self.state, *rows])

    def load(self, saved: Floats) -> None:
        """Continue from a checkpoint. Raises ValueError if it has another layout, or does not fit this formula."""
        if saved[:1].tolist() != [CHECKPOINT_LAYOUT]:
            raise ValueError("the checkpoint was written by another release")
        state, *rows = saved[1:].reshape(-1, len(self.state))
        self.state, self._parts = state.copy(), {float(row[0]): tuple(row[1:].tolist()) for row in rows}
