"""A trained soft sensor: frames in, estimates out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.batch import Batch, last_at
from softassay_models.data.card import Card
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import INSTANT_H, Addition, Ledger, mass_balance
from softassay_models.features.pipeline import Pipeline, ProcessedFrames, chunks
from softassay_models.features.reasons import add_quality_reasons
from softassay_models.methods.analyte_model import AnalyteModel
from softassay_models.uncertainty.batch_state import BatchState
from softassay_models.uncertainty.residuals import VALUE, Z90

# How much wider an interval is where an input is in doubt or the history has a gap.
DOUBT_FACTOR = 1.2
# The relative error of what an addition put in.
ADDITION_SD = 0.05


def _mix_in(addition: Addition, frame_h: Floats, at_h: Floats, estimates: Estimates) -> None:
    """Apply an addition to the estimates for which it came after the frame but before the age asked for."""
    between = (frame_h < addition.time_h + INSTANT_H) & (addition.effective_h <= at_h) & (at_h < addition.withdrawn_h)
    for numbers in (estimates.value, estimates.lower, estimates.upper, estimates.uncorrected):
        numbers[between] += addition.share * (np.array(addition.concentrations) - numbers[between])


@dataclass(frozen=True)
class Model:
    card: Card
    pipeline: Pipeline
    heads: tuple[AnalyteModel, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """What a row must give."""
        return "time_h", *self.card.input_names

    @cached_property
    def _floors(self) -> Floats:
        return np.array([-np.inf if analyte_model.signed else 0.0 for analyte_model in self.heads])

    def start_batch(self, ledger: Ledger | None = None) -> BatchState:
        """Return the state of a batch that has had no frame yet. `ledger` holds its assays and additions."""
        residuals = [analyte_model.residuals for analyte_model in self.heads]
        return BatchState(self.pipeline.start()[0], residuals, self.pipeline.screen.gap_h, ledger)

    def self_test(self) -> None:
        """Run the model once on typical inputs. Raises ValueError if its parts do not fit together."""
        age = np.array([[0.0, 1.0]])
        typical = self.pipeline.screen.curves.at(age)
        value = self.advance([self.start_batch()], age, typical).value
        if typical.shape[2] != len(self.card.inputs) or value.shape[2] != len(self.card.analytes):
            raise ValueError("the card does not describe the arrays")
        if not np.isfinite(value).all():
            raise ValueError("the model gives no number for typical inputs")

    def advance(
        self, tracks: Sequence[BatchState], age: Floats, values: Floats, doubtful: Bools | None = None
    ) -> Estimates:
        """Estimates (vessels, frames, analytes) for the next frames of each vessel's track.

        `age` is (vessels, frames), in hours and rising; `values` and `doubtful` are (vessels, frames, inputs).
        """
        state = np.array([track.state for track in tracks])
        processed = self.pipeline.advance(state, age, values)
        for track, row in zip(tracks, state, strict=True):
            track.state = row
        return self._estimate(tracks, processed, doubtful)

    def skim(self, track: BatchState, age: Floats, values: Floats, doubtful: Bools | None, wanted: Ints) -> Estimates:
        """As `advance` for one vessel, but at the cost of only the `wanted` frames, whose estimates it gives."""
        parts = [Estimates.blank((0, len(self.heads)))]
        needed = np.unique(np.concatenate([wanted, last_at(age, track.ledger.sampled_h)]))
        for piece in chunks(len(age)):
            processed = self.pipeline.advance(track.state[None], age[None, piece], values[None, piece])
            own = needed[(needed >= piece.start) & (needed < piece.stop)] - piece.start
            if len(frames := np.union1d(own, [processed.age.size - 1]) if track.ledger else own):
                doubts = None if doubtful is None else doubtful[None, piece][:, frames]
                parts.append(self._estimate([track], processed[:, frames], doubts)[0, : len(own)])
        return Estimates.joined(parts)[np.searchsorted(needed[needed >= 0], wanted)]

    def predict(self, batch: Batch, at_h: Floats | None = None, ledger: Ledger | None = None) -> Estimates:
        """Estimates (frames, analytes) through a whole batch, or at ages `at_h`, each from the last frame by then.

        The batch's own assays are not used; to use them, pass `batch.ledger(lab_delay_h)`.
        """
        track, doubtful = self.start_batch(batch.ledger() if ledger is None else ledger), batch.doubtful
        if at_h is None:
            parts = [Estimates.blank((0, len(self.heads)))]
            for piece in chunks(len(batch.time_h)):
                doubts = None if doubtful is None else doubtful[None, piece]
                parts.append(self.advance([track], batch.time_h[None, piece], batch.values[None, piece], doubts)[0])
            estimates = Estimates.joined(parts)
        else:
            frames = batch.frame_at(at_h)
            estimates = self.skim(track, batch.time_h, batch.values, doubtful, frames[frames >= 0])
            estimates = Estimates.joined([estimates, Estimates.blank((1, len(self.heads)))])
            estimates = estimates[np.where(frames < 0, -1, np.cumsum(frames >= 0) - 1)]
            estimates.lower_quality(frames < 0, Quality.BAD, "there is no reading by this time")
            stale = at_h - np.append(batch.time_h, np.inf)[frames] > self.pipeline.screen.gap_h
            for addition in track.ledger.additions:
                _mix_in(addition, np.append(batch.time_h, np.inf)[frames], at_h, estimates)
            estimates.lower_quality(stale, Quality.UNCERTAIN, "the last reading is old")
        self.check_recipe(batch.recipe, estimates)
        return estimates

    def check_recipe(self, recipe: str | None, estimates: Estimates) -> None:
        """Make `estimates` bad if their batch follows a recipe that the model was not trained on."""
        if recipe and self.card.recipes and recipe not in self.card.recipes:
            estimates.lower_quality(..., Quality.BAD, f"the model was not trained on recipe {recipe}")

    def covariates(self, processed: ProcessedFrames) -> Floats:
        """(vessels, frames, analytes, columns)"""
        features, age = processed.features.reshape(processed.age.size, -1), processed.age.ravel()
        covariates = np.array([analyte_model.covariates(features, age) for analyte_model in self.heads])
        return covariates.swapaxes(0, 1).reshape(*processed.age.shape, len(self.heads), -1)

    def _estimate(self, tracks: Sequence[BatchState], processed: ProcessedFrames, doubtful: Bools | None) -> Estimates:
        covariates = self.covariates(processed)
        half = np.empty(covariates.shape[:3])
        for index, analyte_model in enumerate(self.heads):
            half[..., index] = analyte_model.residuals.z_uncorrected * np.sqrt(
                analyte_model.residuals.variance(covariates[..., index, :])
            )
        made = Estimates.good(covariates[..., VALUE])
        for index, track in enumerate(tracks):
            if track.ledger:
                self._apply_ledger(track, processed.age[index], covariates[index], made[index], half[index])
        found = processed.screened
        suspect = found.flagged if doubtful is None else found.flagged | doubtful
        late = (processed.gap_end_h >= 0) | processed.overdue
        if doubted := np.count_nonzero(suspect) or np.count_nonzero(late):
            lost = (found.missing | found.frozen) @ np.array(
                [analyte_model.tag_loss_sd**2 for analyte_model in self.heads]
            ).T
            half = np.sqrt(
                (half * np.where(suspect.any(axis=2) | late, DOUBT_FACTOR, 1)[..., None]) ** 2 + Z90**2 * lost
            )
        floors = self._floors
        made.value, made.uncorrected = np.maximum(made.value, floors), np.maximum(made.uncorrected, floors)
        made.lower, made.upper = np.maximum(made.value - half, floors), made.value + half
        if doubted:
            add_quality_reasons(processed, doubtful, self.card.input_names, made)
        return made

    def _apply_ledger(self, track: BatchState, age: Floats, covariates: Floats, made: Estimates, half: Floats) -> None:
        """Correct one vessel's estimates, and half their intervals, by its assays and additions."""
        track.anchor(covariates)
        turns = np.searchsorted(track.ledger.change_times_h, age, side="right")
        edges = [0, *(1 + np.flatnonzero(turns[1:] != turns[:-1])).tolist(), len(age)]
        for part in map(slice, edges, edges[1:]):
            known = track.known_at(int(turns[part.start]), float(age[part.start]))
            for index, belief in enumerate(known.beliefs):
                if belief.used:
                    shift, variance = belief.error(covariates[part, index])
                    made.value[part, index] += shift
                    half[part, index] = np.minimum(half[part, index], belief.process.z_corrected * np.sqrt(variance))
                    half[part, index] *= belief.sd_inflation
                for doubted in belief.held:
                    reason = f"the assay at {doubted.assay.time_h:.1f} h is implausible and held; accept or void it"
                    made.lower_quality((part, index), Quality.UNCERTAIN, reason)
            if known.additions:
                kept, added = mass_balance(known.additions, age[part], len(self.heads))
                made.value[part], made.uncorrected[part] = (
                    made.value[part] * kept + added,
                    made.uncorrected[part] * kept + added,
                )
                # What was added before the last assay is settled by it.
                settled_h = np.array([belief.used[-1].assay.time_h if belief.used else -1 for belief in known.beliefs])
                then_kept, then_added = mass_balance(known.additions, settled_h, len(self.heads))
                unsettled = added - then_added.diagonal() * kept / then_kept[:, 0]
                half[part] = np.hypot(half[part] * kept, Z90 * ADDITION_SD * unsettled)
