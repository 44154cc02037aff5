"""A trained soft sensor: frames in, estimates out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models import threads
from softassay_models.data.arrays import Bools, Floats, Ints, part_of
from softassay_models.data.balanced import Balanced
from softassay_models.data.batch import last_at
from softassay_models.data.conditions import Conditions
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import Ledger
from softassay_models.data.spectra import Spectra
from softassay_models.data.wording import ShownTag, Wording
from softassay_models.features.conditions import ConditionColumns
from softassay_models.features.losses import TagLosses
from softassay_models.features.pipeline import Pipeline, ProcessedFrames, chunks
from softassay_models.features.quality import Findings
from softassay_models.features.signals import opens_step
from softassay_models.methods.analyte_model import AnalyteModel
from softassay_models.methods.balance.mass_balance import MassBalance
from softassay_models.sensor_model import SensorModel
from softassay_models.spectral.calibration import Calibration
from softassay_models.spectral.fusion import Fused, Fusion
from softassay_models.spectral.verdicts import mark_spectra, mark_unconfirmed
from softassay_models.uncertainty.batch_state import BatchPriors, BatchState, Bounds, Trace
from softassay_models.uncertainty.directions import Directions
from softassay_models.uncertainty.residuals import VALUE, Z90
from softassay_models.uncertainty.support import Support
from softassay_models.uncertainty.unknown_conditions import ConditionDoubt, doubt_about

NO_ENTRIES = Ledger()


@dataclass(frozen=True)
class SpectralStage:
    """How a model reads spectra, and how far it follows them."""

    calibration: Calibration
    fusion: Fusion


@dataclass(frozen=True)
class Model(SensorModel):
    """A trained soft sensor: one pipeline from frames to features, and one regression for each analyte.

    A frame is the value of every input at one age of a batch. The model itself never changes; all that it remembers
    about a batch is in that batch's `BatchState`.
    """

    pipeline: Pipeline
    analyte_models: tuple[AnalyteModel, ...]
    conditions: ConditionColumns
    condition_losses: Floats | None
    """(conditions, analytes): the error that the loss of each condition adds, as a share of the model's error."""
    balance: MassBalance | None
    directions: Directions | None
    support: Support | None
    correlations: Floats | None
    """(analytes, analytes): how the analytes' errors go together."""
    spectral: SpectralStage | None = None

    @property
    def calibration(self) -> Calibration | None:
        return self.spectral.calibration if self.spectral else None

    @property
    def gap_h(self) -> float:
        return self.pipeline.screen.gap_h

    @cached_property
    def _floors(self) -> Floats:
        """(1, 1, analytes): the lowest possible value of each analyte."""
        return np.array([[[-np.inf if analyte_model.signed else 0.0 for analyte_model in self.analyte_models]]])

    @cached_property
    def _z_uncorrected(self) -> Floats:
        return np.array([[[analyte_model.residuals.z_uncorrected for analyte_model in self.analyte_models]]])

    @cached_property
    def _totalisers(self) -> list[int]:
        return [index for index, variable in enumerate(self.card.inputs) if variable.totaliser]

    @cached_property
    def _losses(self) -> TagLosses:
        loss_sd = np.array([each.tag_loss_sd for each in self.analyte_models]).T
        usual_half_width = Z90 * np.array([each.residuals.error for each in self.analyte_models])
        return TagLosses(self.pipeline.screen, loss_sd, usual_half_width)

    @cached_property
    def _wording(self) -> Wording:
        return Wording([ShownTag(each.name, each.unit, calculated=bool(each.formula)) for each in self.card.inputs])

    @cached_property
    def _start_state(self) -> Floats:
        further = len(self.analyte_models) + (self.spectral.fusion.state_size if self.spectral else 0)
        return np.concatenate([self.pipeline.start()[0], np.full(further, np.nan)])

    @cached_property
    def _directions_state(self) -> slice:
        """The columns of the state that hold the directions' progress. Those of the spectra follow."""
        return slice(self.pipeline.state_size, self.pipeline.state_size + len(self.analyte_models))

    @cached_property
    def _priors(self) -> BatchPriors:
        correlations = np.eye(len(self.analyte_models)) if self.correlations is None else self.correlations
        return BatchPriors(
            self.analyte_models, self.pipeline.screen.gap_h, self.directions, correlations, bool(self.spectral)
        )

    def start_batch(self, ledger: Ledger | None = None) -> BatchState:
        """Return the state of a batch that has had no frame yet. It runs with the ledger's standing conditions.

        Conditions describe the whole batch. So when one changes, start anew and give the batch's frames again.
        """
        ledger = ledger or NO_ENTRIES
        columns, doubt = self._taken(ledger.standing_conditions) if ledger.conditions else self._without_conditions
        return BatchState(self._start_state.copy(), self._priors, ledger, columns, doubt, self._wording)

    def _taken(self, conditions: Conditions) -> tuple[Floats, ConditionDoubt | None]:
        """Return the columns of a batch's conditions, and any doubt about them."""
        losses = self.condition_losses
        doubt = None if losses is None else doubt_about(self.card.conditions, conditions, losses)
        return self.condition_columns(conditions), doubt

    @cached_property
    def _without_conditions(self) -> tuple[Floats, ConditionDoubt | None]:
        return self._taken({})

    def condition_columns(self, conditions: Conditions) -> Floats:
        """Return a batch's conditions as the regressions take them: (columns,)."""
        return np.concatenate([self.conditions.encode(conditions), self.conditions.numbers(conditions)])

    def self_test(self) -> None:
        """Run the model once on typical inputs. Raises ValueError if its parts do not fit together."""
        age = np.array([[0.0, 0.1]])
        typical = self.pipeline.screen.curves.at(age)
        calibrated = None
        if calibration := self.calibration:
            spectra = Spectra(calibration.axis, age[0, :1], calibration.typical[None].astype(np.float32))
            calibrated = calibration.framed(spectra, age[0])[None]
        value = self.advance([self.start_batch()], age, typical, None, calibrated).value
        if typical.shape[2] != len(self.card.inputs) or value.shape[2] != len(self.card.analytes):
            raise ValueError("the card does not describe the arrays")
        if not np.isfinite(value).all():
            raise ValueError("the model gives no number for typical inputs")

    def advance(
        self,
        batch_states: Sequence[BatchState],
        age: Floats,
        values: Floats,
        doubtful: Bools | None = None,
        calibrated: Floats | None = None,
    ) -> Estimates:
        """Take in the next frames of several batches, and return their estimates (vessels, frames, analytes).

        `age` is (vessels, frames), in hours and rising. `values` is (vessels, frames, inputs), and `doubtful`, of the
        same shape, is true where the source marks a value as uncertain. `calibrated` (vessels, frames, width) has
        the calibration's values of the spectrum that each frame holds. Updates `batch_states`, one for each vessel.
        """
        state = np.array([batch_state.state for batch_state in batch_states])
        processed = self.pipeline.advance(state, age, values, self._totalisers)
        estimates = self._estimate(batch_states, state, processed, doubtful, self._or_blank(calibrated, age))
        for vessel, batch_state in enumerate(batch_states):
            batch_state.state = state[vessel]
        return estimates

    def advance_selected(
        self,
        batch_state: BatchState,
        age: Floats,
        values: Floats,
        doubtful: Bools | None,
        wanted: Ints,
        calibrated: Floats | None = None,
    ) -> Estimates:
        """Advance one batch through all the frames, but estimate only at the frames with the indices `wanted`.

        `age` is (frames,); `values`, `doubtful` and `calibrated` are (frames, ...). The result is (wanted, analytes).
        """
        parts = [self._blank_estimates(0)]
        # Lab correction also needs the estimate at each sampling time, and at the last frame of each chunk.
        needed = np.unique(np.concatenate([wanted, last_at(age, batch_state.ledger.sampled_h)]))
        calibrated = self._or_blank(calibrated, age)
        for chunk in chunks(len(age)):
            state = batch_state.state[None]
            processed = self.pipeline.advance(state, age[None, chunk], values[None, chunk], self._totalisers)
            needed_here = needed[(needed >= chunk.start) & (needed < chunk.stop)] - chunk.start
            estimated = self._records_progress(processed)[0]
            estimated[needed_here] = True
            estimated[-1] |= batch_state.ledger.corrects
            if self.spectral and calibrated is not None:
                own, ages = state[:, self._directions_state.stop :], (processed.age, processed.before)
                estimated |= np.any(
                    self.spectral.fusion.takes_in(own, [batch_state], *ages, calibrated[None, chunk]), (0, 1)
                )
            if len(frames := np.flatnonzero(estimated)):
                here = (part_of(each, (None, chunk.start + frames)) for each in (doubtful, calibrated))
                processed = processed if estimated.all() else processed[:, frames]
                estimates = self._estimate([batch_state], state, processed, *here)
                parts.append(estimates[0, np.searchsorted(frames, needed_here)])
        return Estimates.joined(parts)[np.searchsorted(needed[needed >= 0], wanted)]

    def _or_blank(self, calibrated: Floats | None, age: Floats) -> Floats | None:
        """Return `calibrated`, or the values of frames without a spectrum where a model with spectra is given none."""
        if self.spectral is None or calibrated is not None:
            return calibrated
        return np.full((*age.shape, self.spectral.calibration.width), np.nan)

    def covariates(self, features: Floats, age: Floats, condition_columns: Floats) -> Floats:
        """Run the regressions, and return the covariates of their estimates: (vessels, frames, analytes, columns).

        `condition_columns` is (vessels, columns).
        """
        rows, row_ages = features.reshape(age.size, features.shape[-1]), age.ravel()
        numbers = condition_columns.repeat(age.shape[1], axis=0)
        found = threads.by_rows(self._covariates, rows, row_ages, numbers)
        return found.reshape(age.shape + found.shape[1:])

    def _covariates(self, rows: Floats, age: Floats, numbers: Floats) -> Floats:
        if varying := len(self.conditions.typical):
            rows, numbers = np.hstack([numbers[:, :varying], rows]), numbers[:, varying:]
        if self.balance and self.pipeline.signals:
            balanced = self.balance.apply(self.balance.terms.values(rows[:, -self.pipeline.signals.columns :], numbers))
        else:
            balanced = Balanced.absent(len(age), len(self.analyte_models))
        by_analyte = [
            analyte_model.covariates(rows, balanced, analyte, numbers, age)
            for analyte, analyte_model in enumerate(self.analyte_models)
        ]
        return np.array(by_analyte).swapaxes(0, 1)

    def _estimate(
        self,
        batch_states: Sequence[BatchState],
        state: Floats,
        processed: ProcessedFrames,
        doubtful: Bools | None,
        calibrated: Floats | None,
    ) -> Estimates:
        """Turn features into estimates (vessels, frames, analytes), with lab correction, intervals and quality.

        `state` (vessels, size) is that of the batches, whose last columns it updates.
        """
        condition_columns = np.array([batch_state.condition_columns for batch_state in batch_states])
        covariates = self.covariates(processed.features, processed.age, condition_columns)
        if self.directions:
            self.directions.hold(state[:, self._directions_state], covariates, self._records_progress(processed))
        fused = None
        if self.spectral and calibrated is not None:
            own = state[:, self._directions_state.stop :]
            fused = self.spectral.fusion.advance(
                own, batch_states, processed.age, processed.before, calibrated, covariates
            )
        by_row = covariates.reshape(-1, *covariates.shape[2:])
        variances = [each.residuals.variance(by_row[:, analyte]) for analyte, each in enumerate(self.analyte_models)]
        half_width: Floats = np.sqrt(np.array(variances).T.reshape(covariates.shape[:3])) * self._z_uncorrected
        estimates, bounds = Estimates.good(covariates[..., VALUE]), None
        findings = Findings.of(self.pipeline.screen, self._losses, processed, doubtful, half_width)
        if findings and fused:
            findings = findings.beside_spectra(fused.weight)
        for vessel, batch_state in enumerate(batch_states):
            if doubt := batch_state.condition_doubt:
                half_width[vessel] *= doubt.factors
                estimates.lower_quality(vessel, Quality.UNCERTAIN, doubt.reason)
            if batch_state.ledger.corrects:
                bounds = bounds or Bounds.of(half_width)
                batch_state.correct(processed.age[vessel], covariates[vessel], estimates[vessel], bounds.at(vessel))

        if findings:
            half_width = findings.widened(half_width, Z90)

        floors = self._floors
        estimates.value = np.maximum(estimates.value, floors)
        estimates.uncorrected = np.maximum(estimates.uncorrected, floors)
        lower, estimates.upper = estimates.value - half_width, estimates.value + half_width
        if bounds:
            lower += bounds.below
            estimates.upper += bounds.above
        estimates.lower, last_assay_h = np.maximum(lower, floors), bounds.last_assay_h if bounds else -np.inf
        self._mark_inputs(estimates, batch_states, processed.age, findings, fused)
        if not self.card.batches:
            mark_unconfirmed(estimates, last_assay_h)
        if self.support:
            self.support.mark_unassayed(estimates, processed.age, last_assay_h)
            self.support.mark_wide(estimates)
        if any(batch_state.traces is not None for batch_state in batch_states):
            by_inputs = Estimates.good(covariates[..., VALUE])
            self._mark_inputs(by_inputs, batch_states, processed.age, findings, fused)
            for vessel, batch_state in enumerate(batch_states):
                if batch_state.traces is not None:
                    batch_state.traces.append(
                        Trace(processed.age[vessel], covariates[vessel], by_inputs.quality[vessel])
                    )
        return estimates

    def _mark_inputs(
        self,
        estimates: Estimates,
        batch_states: Sequence[BatchState],
        age: Floats,
        findings: Findings | None,
        fused: Fused | None,
    ) -> None:
        """Lower the quality by what is wrong with the tags and the spectra."""
        if findings or fused:
            wordings = [batch_state.wording for batch_state in batch_states]
            if findings:
                findings.mark(estimates, wordings)
            if fused:
                mark_spectra(estimates, age, fused, wordings)

    def _records_progress(self, processed: ProcessedFrames) -> Bools:
        """Return at which frames the directions record their progress. A passing fault of a tag must not last."""
        if self.directions is None:
            return np.zeros(processed.age.shape, bool)
        sound = ~processed.screened.flagged.any(axis=2)
        records: Bools = sound & opens_step(processed.age, processed.before, self.directions.step_h)
        return records
