"""What a sensor can run: a trained model or a formula. Both take frames and give estimates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, part_of
from softassay_models.data.batch import Batch
from softassay_models.data.card import Card, Variable
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import INSTANT_H, Addition, Ledger, condition_entries
from softassay_models.data.raw_inputs import raw_tags
from softassay_models.data.wording import Wording
from softassay_models.features.pipeline import chunks
from softassay_models.spectral.calibration import Calibration


class RunState(Protocol):
    """All that a model remembers about one batch. Each kind of model has its own."""

    state: Floats
    ledger: Ledger
    wording: Wording

    @property
    def held(self) -> frozenset[int]:
        """The keys of the assays that are held for review."""

    def save(self) -> Floats:
        """Return a checkpoint, as one flat array."""

    def load(self, saved: Floats) -> None:
        """Continue from a checkpoint. Raises ValueError if it does not fit."""


def _apply_late_addition(addition: Addition, frame_h: Floats, at_h: Floats, estimates: Estimates) -> None:
    """Apply an addition to the estimates for which it came after the frame but before the age asked for."""
    between = (frame_h < addition.time_h + INSTANT_H) & (addition.effective_h <= at_h) & (at_h < addition.withdrawn_h)
    for numbers in (estimates.value, estimates.lower, estimates.upper, estimates.uncorrected):
        numbers[between] += addition.share * (np.array(addition.concentrations) - numbers[between])


@dataclass(frozen=True)
class SensorModel(ABC):
    """The content of a model file. A subclass advances batches frame by frame, and this class runs whole ones."""

    card: Card

    @cached_property
    def raw_tags(self) -> list[Variable]:
        """The tags that it has to be given. They are its inputs, unless some of those are calculated."""
        return raw_tags(self.card.inputs)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that a row of input must have."""
        return "time_h", *(tag.name for tag in self.raw_tags)

    @property
    def calibration(self) -> Calibration | None:
        """What turns spectra into the values that `advance` takes as `calibrated`. None if it takes no spectra."""
        return None

    def calibrated(self, batch: Batch) -> Floats | None:
        """Return the values (frames, width) of the spectrum that each frame of a batch holds, if it takes spectra."""
        return self.calibration.framed(batch.spectra, batch.time_h) if self.calibration else None

    @property
    @abstractmethod
    def gap_h(self) -> float:
        """The longest wait between two frames that is no outage."""

    @abstractmethod
    def start_batch(self, ledger: Ledger | None = None) -> RunState:
        """Return the state of a batch that has had no frame yet."""

    @abstractmethod
    def advance(
        self,
        batch_states: Sequence[Any],
        age: Floats,
        values: Floats,
        doubtful: Bools | None = None,
        calibrated: Floats | None = None,
    ) -> Estimates:
        """Take in the next frames of several batches, whose states `start_batch` made, and estimate them."""

    @abstractmethod
    def advance_selected(
        self,
        batch_state: Any,
        age: Floats,
        values: Floats,
        doubtful: Bools | None,
        wanted: Ints,
        calibrated: Floats | None = None,
    ) -> Estimates:
        """Advance one batch through all the frames, but estimate only at the frames with the indices `wanted`."""

    @abstractmethod
    def self_test(self) -> None:
        """Run the model once. Raises ValueError if its parts do not fit together."""

    def predict(self, batch: Batch, at_h: Floats | None = None, ledger: Ledger | None = None) -> Estimates:
        """Estimate the analytes at every frame of a batch, or at the ages `at_h`, each from the last frame by then.

        The estimates are (frames or ages, analytes). The batch's own assays are not used; to use them, pass
        `batch.ledger(lab_delay_h)` as `ledger`.
        """
        predict = partial(self._predict, batch, self.calibrated(batch), at_h)
        estimates = self.by_conditions(batch, at_h, ledger or batch.ledger(), predict)
        self.check_recipe(batch.recipe, estimates)
        return estimates

    def _predict(self, batch: Batch, calibrated: Floats | None, at_h: Floats | None, ledger: Ledger) -> Estimates:
        batch_state = self.start_batch(ledger)
        if at_h is None:
            return self._predict_every_frame(batch_state, batch, calibrated)
        return self._predict_at_ages(batch_state, batch, calibrated, at_h)

    def by_conditions(
        self, batch: Batch, at_h: Floats | None, ledger: Ledger, predict: Callable[[Ledger], Estimates]
    ) -> Estimates:
        """Run `predict` once for each set of conditions, and keep the estimates made while that set was known."""
        if not len(ledger.condition_changes_h):
            return predict(ledger)
        frame_h = batch.time_h if at_h is None else np.append(batch.time_h, -np.inf)[batch.frame_at(at_h)]
        periods = np.searchsorted(ledger.condition_changes_h, frame_h + INSTANT_H, side="right")
        estimates = self._blank_estimates(len(frame_h))
        for period in np.unique(periods).tolist():
            rows = periods == period
            known = condition_entries(ledger.conditions_at(float(frame_h[rows].max(initial=0))))
            estimates[rows] = predict(replace(ledger, conditions=known))[rows]
        return estimates

    def _blank_estimates(self, rows: int) -> Estimates:
        return Estimates.blank((rows, len(self.card.analytes)))

    def _predict_every_frame(self, batch_state: RunState, batch: Batch, calibrated: Floats | None) -> Estimates:
        parts = [self._blank_estimates(0)]
        for chunk in chunks(len(batch.time_h)):
            age, values = batch.time_h[None, chunk], batch.values[None, chunk]
            doubtful, of_spectra = (part_of(each, (None, chunk)) for each in (batch.doubtful, calibrated))
            parts.append(self.advance([batch_state], age, values, doubtful, of_spectra)[0])
        return Estimates.joined(parts)

    def _predict_at_ages(
        self, batch_state: RunState, batch: Batch, calibrated: Floats | None, at_h: Floats
    ) -> Estimates:
        frames = batch.frame_at(at_h)
        has_frame = frames >= 0
        at_frames = self.advance_selected(
            batch_state, batch.time_h, batch.values, batch.doubtful, frames[has_frame], calibrated
        )
        # An age before the first frame takes the blank row that is appended here.
        rows = np.where(has_frame, np.cumsum(has_frame) - 1, -1)
        estimates = Estimates.joined([at_frames, self._blank_estimates(1)])[rows]
        estimates.lower_quality(~has_frame, Quality.BAD, "there is no reading by this time")
        frame_h = np.append(batch.time_h, np.inf)[frames]
        for addition in batch_state.ledger.additions:
            _apply_late_addition(addition, frame_h, at_h, estimates)
        stale = at_h - frame_h > self.gap_h
        estimates.lower_quality(stale, Quality.UNCERTAIN, "the last reading is old")
        return estimates

    def check_recipe(self, recipe: str | None, estimates: Estimates) -> None:
        """Make `estimates` bad if their batch follows a recipe that the model was not trained on."""
        if recipe and self.card.recipes and recipe not in self.card.recipes:
            estimates.lower_quality(..., Quality.BAD, f"the model was not trained on recipe {recipe}")
