"""A trained soft sensor: frames in, estimates out."""

from dataclasses import dataclass

import numpy as np

from softassay_models.arrays import Bools, Floats
from softassay_models.batch import Batch
from softassay_models.card import Card
from softassay_models.estimates import Estimates, Quality
from softassay_models.intervals import Spread
from softassay_models.pipeline import Pipeline, chunks
from softassay_models.predictors import Predictor
from softassay_models.screening import explain


@dataclass(frozen=True)
class Head:
    """The part of a model that belongs to one analyte."""

    predictor: Predictor
    spread: Spread
    signed: bool
    """Whether the analyte can be negative, as no concentration can."""


@dataclass(frozen=True)
class Model:
    card: Card
    pipeline: Pipeline
    heads: tuple[Head, ...]

    def start(self, vessels: int = 1) -> Floats:
        """The state (vessels, size) of batches that have had no frame."""
        return self.pipeline.start(vessels)

    def absorb(self, state: Floats, age: Floats, values: Floats) -> None:
        """Update `state` as `advance` does, without the cost of estimating."""
        self.pipeline.advance(state, age, values)

    def advance(self, state: Floats, age: Floats, values: Floats, doubtful: Bools | None = None) -> Estimates:
        """Estimates (vessels, frames, analytes) for the next frames of each vessel. Updates `state`.

        `age` is (vessels, frames), in hours and rising; `values` and `doubtful` are (vessels, frames, inputs).
        """
        sensed = self.pipeline.advance(state, age, values)
        features = sensed.features.reshape(age.size, -1)
        estimates = Estimates.blank((*age.shape, len(self.heads)))
        for index, head in enumerate(self.heads):
            floor = -np.inf if head.signed else 0.0
            value = np.maximum(head.predictor.predict(features), floor).reshape(age.shape)
            half = head.spread.half_width(value)
            estimates.value[..., index] = estimates.uncorrected[..., index] = value
            estimates.lower[..., index], estimates.upper[..., index] = np.maximum(value - half, floor), value + half
        explain(sensed.screened, doubtful, self.card.input_names, estimates)
        if self.pipeline.history.blocks > 1 and (where := ~np.isnan(sensed.gap_end_h)).any():
            estimates.lower_quality(where, Quality.UNCERTAIN, "part of this batch was not seen")
        return estimates

    def predict(self, batch: Batch, at_h: Floats | None = None) -> Estimates:
        """Estimates (frames, analytes) through a whole batch, or at ages `at_h`, each from the last frame by then."""
        state, parts = self.start(), [Estimates.blank((0, len(self.heads)))]
        for piece in chunks(len(batch.time_h)):
            doubtful = None if batch.doubtful is None else batch.doubtful[None, piece]
            parts.append(self.advance(state, batch.time_h[None, piece], batch.values[None, piece], doubtful)[0])
        estimates = Estimates.joined(parts) if at_h is None else self._pick(parts, batch, at_h)
        self.check_recipe(batch.recipe, estimates)
        return estimates

    def _pick(self, parts: list[Estimates], batch: Batch, at_h: Floats) -> Estimates:
        frames = batch.frame_at(at_h)
        picked = Estimates.joined([*parts, Estimates.blank((1, len(self.heads)))])[frames]
        picked.lower_quality(frames < 0, Quality.BAD, "there is no reading by this time")
        stale = at_h - np.append(batch.time_h, np.inf)[frames] > self.pipeline.screen.gap_h
        picked.lower_quality(stale, Quality.UNCERTAIN, "the last reading is old")
        return picked

    def check_recipe(self, recipe: str | None, estimates: Estimates) -> None:
        """Make `estimates` bad if their batch follows a recipe that the model was not trained on."""
        if recipe and self.card.recipes and recipe not in self.card.recipes:
            estimates.lower_quality(..., Quality.BAD, f"the model was not trained on recipe {recipe}")
