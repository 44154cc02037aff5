"""What a model remembers about one batch, and how the batch's assays and additions correct its estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from softassay_models.data.arrays import Floats, Ints, filled
from softassay_models.data.batch import last_at
from softassay_models.data.curves import AgeCurves
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.folds import rows_by_fold
from softassay_models.data.ledger import INSTANT_H, Addition, Assay, Ledger, mass_balance
from softassay_models.data.wording import Wording
from softassay_models.uncertainty.correction import Observation, Posterior, PosteriorCache
from softassay_models.uncertainty.cross_correction import CrossCorrection
from softassay_models.uncertainty.directions import Directions
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residuals import AGE, Z90, ResidualProcess
from softassay_models.uncertainty.routine_additions import Overlaps, find_overlaps
from softassay_models.uncertainty.unknown_conditions import ConditionDoubt

# The relative standard deviation of the amount that an addition put in.
ADDITION_SD = 0.05
# The first number of a checkpoint names its layout. The first layout began with an age, which is never negative.
CHECKPOINT_LAYOUT = -4.0


class AnalytePrior(Protocol):
    """What training has learnt about one analyte, apart from its regression."""

    @property
    def residuals(self) -> ResidualProcess: ...
    @property
    def curve(self) -> AgeCurves: ...
    @property
    def forecaster(self) -> Forecaster: ...


class BatchPriors(NamedTuple):
    """What a model has learnt that bears on the correction of every batch."""

    analytes: Sequence[AnalytePrior]
    gap_h: float
    directions: Directions | None
    correlations: Floats
    sees_additions: bool
    """Whether its inputs show an addition, as spectra do."""


class Bounds(NamedTuple):
    """What the intervals of some estimates are made from. Each array has the shape of the estimates."""

    half_width: Floats
    below: Floats
    above: Floats
    """What is added to the lower and to the upper end."""
    last_assay_h: Floats
    """The sampling time of the latest assay that was used; minus infinity if there is none."""

    @classmethod
    def of(cls, half_width: Floats) -> "Bounds":
        shape = half_width.shape
        return cls(half_width, np.zeros(shape), np.zeros(shape), filled(shape, -np.inf))

    def at(self, index: Any) -> "Bounds":
        return Bounds(self.half_width[index], self.below[index], self.above[index], self.last_assay_h[index])


@dataclass(frozen=True)
class LedgerEffect:
    """What follows from a ledger during one period, that is, between two of its change times."""

    posteriors: list[Posterior]
    crosses: list[CrossCorrection]
    """Both have one entry for each analyte."""
    additions: list[Addition]
    overlaps: list[Overlaps]
    """For each analyte, what its model may have learnt of the additions."""


class Trace(NamedTuple):
    """What a model made of some frames, apart from anything that assays and additions change."""

    age: Floats
    covariates: Floats
    """(frames, analytes, columns)"""
    quality: Ints
    """(frames, analytes): the quality that the inputs allow."""


class BatchState:
    """All that a model remembers about one batch. `Model.start_batch` makes one.

    Its size grows with the number of samples, not with the number of frames.
    """

    def __init__(
        self,
        state: Floats,
        priors: BatchPriors,
        ledger: Ledger,
        condition_columns: Floats,
        condition_doubt: ConditionDoubt | None,
        wording: Wording,
    ) -> None:
        self.state = state
        """The state of the model's pipeline, then that of its directions, and then that of its spectra."""
        self.ledger = ledger
        self.condition_columns = condition_columns
        """The batch's conditions, as the model's regressions take them."""
        self.condition_doubt = condition_doubt
        self.wording = wording
        """How its reasons name tags, values and moments. A live plant puts in its own names, units and clock."""
        self.traces: list[Trace] | None = None
        """Whoever sets this to a list gets a trace of all frames that are estimated, and must empty it."""
        self._priors, self._gap_h, self._directions, self._correlations, self._sees_additions = priors
        # Covariates (analytes, columns) of the last frame, and by sampling time. Kept only where there is a ledger.
        self._last_covariates: Floats | None = None
        self._sample_covariates: dict[float, Floats] = {}
        self._effect: LedgerEffect | None = None
        self._effect_period, self._effect_age_h = -1, -np.inf
        self._caches = []
        if ledger.corrects:
            factors = condition_doubt.factors.tolist() if condition_doubt else [1.0] * len(self._priors)
            for prior, factor in zip(self._priors, factors, strict=True):
                process = replace(prior.residuals, error=factor * prior.residuals.error)
                self._caches.append(PosteriorCache(process, prior.forecaster))

    def correct(self, age: Floats, covariates: Floats, estimates: Estimates, bounds: Bounds) -> None:
        """Correct the estimates (frames, analytes) of the next frames, and the bounds of their intervals, in place.

        `age` is (frames,), and `covariates` is (frames, analytes, columns).
        """
        self._record_sample_covariates(covariates)
        for frames, effect in self.effects(age):
            for analyte, posterior in enumerate(effect.posteriors):
                if posterior.used or effect.crosses[analyte]:
                    value = estimates.value[frames, analyte]
                    self._correct_analyte(effect, analyte, covariates[frames], value, bounds.at((frames, analyte)))
                for reason in posterior.reasons:
                    estimates.lower_quality((frames, analyte), Quality.UNCERTAIN, reason)
            if effect.additions:
                _apply_additions(effect, age[frames], estimates[frames], bounds.at(frames))

    def effects(self, age: Floats) -> Iterator[tuple[slice, LedgerEffect]]:
        """Cut frames that have been taken in where the ledger changes, and yield each part with the ledger's effect."""
        periods = np.searchsorted(self.ledger.change_times_h, age, side="right")
        period_starts = 1 + np.flatnonzero(periods[1:] != periods[:-1])
        edges = [0, *period_starts.tolist(), len(age)]
        for frames in map(slice, edges, edges[1:]):
            yield frames, self._effect_at(int(periods[frames.start]), float(age[frames.start]))

    def _correct_analyte(
        self, effect: LedgerEffect, analyte: int, covariates: Floats, value: Floats, bounds: Bounds
    ) -> None:
        """Correct one analyte's values (frames,) by its own assays, and by newer ones of the other analytes."""
        posterior, own = effect.posteriors[analyte], covariates[:, analyte]
        shift, variance = posterior.predict_residual(own)
        value += shift + posterior.settlement
        if cross := effect.crosses[analyte]:
            value += cross.shift(covariates) * np.sqrt(variance)
        if not posterior.used:
            return
        if self._directions and self._directions.signs[analyte]:
            value[:] = self._directions.held_since(analyte, value, own, *posterior.at_last_assay)
        narrowed = np.minimum(bounds.half_width, posterior.process.z_corrected * np.sqrt(variance))
        bounds.half_width[:], bounds.last_assay_h[:] = narrowed * posterior.sd_inflation, posterior.last_used_h

    def _record_sample_covariates(self, covariates: Floats) -> None:
        """Keep the covariates of the last frame before each sample. That frame is known once a later one has come."""
        if self._last_covariates is not None:
            covariates = np.concatenate([self._last_covariates[None], covariates])
        self._last_covariates = covariates[-1]
        ages, sampled_h = covariates[:, 0, AGE], self.ledger.sampled_h
        sampled_h = sampled_h[(sampled_h + INSTANT_H >= ages[0]) & (sampled_h + INSTANT_H <= ages[-1])]
        for time_h, frame in zip(sampled_h.tolist(), last_at(ages, sampled_h).tolist(), strict=True):
            # A sample that was drawn during an outage has no estimate to be compared with.
            if time_h - ages[frame] <= self._gap_h:
                self._sample_covariates.setdefault(time_h, covariates[frame].copy())

    def _effect_at(self, period: int, age_h: float) -> LedgerEffect:
        """Return the ledger's effect at an age that lies after `period` of its change times."""
        if self._effect is None or period != self._effect_period:
            additions = [addition for addition in self.ledger.additions if addition.applies_at(age_h)]
            known = self._effect
            overlaps = known.overlaps if known and known.additions == additions else self._overlaps(additions)
            since_h = self.ledger.first_sample_changed_h(self._effect_age_h, age_h) if known else -np.inf
            observations = self._observations(additions, overlaps, since_h, age_h)
            posteriors = [cache.posterior(own, since_h) for cache, own in zip(self._caches, observations, strict=True)]
            crosses = [CrossCorrection(analyte, posteriors, self._correlations) for analyte in range(len(posteriors))]
            self._effect = LedgerEffect(posteriors, crosses, additions, overlaps)
            self._effect_period, self._effect_age_h = period, age_h
        return self._effect

    def without_additions(self, values: Floats, measured_h: Floats, known_h: Floats) -> Floats:
        """Return measurements of the broth (rows, analytes) on the model's scale, given the additions known by then."""
        result = values.copy()
        periods = np.searchsorted(self.ledger.change_times_h, known_h, side="right")
        for rows in rows_by_fold(periods):
            additions = [each for each in self.ledger.additions if each.applies_at(float(known_h[rows[0]]))]
            dilution, added = mass_balance(additions, measured_h[rows], len(self._priors))
            learnt = np.column_stack([each.learnt(measured_h[rows]) for each in self._overlaps(additions)])
            result[rows] = (values[rows] - added) / dilution + learnt
        return result

    def _overlaps(self, additions: Sequence[Addition]) -> list[Overlaps]:
        return [
            find_overlaps(additions, analyte, prior.curve, prior.forecaster, Z90 * prior.residuals.error, self._gap_h)
            for analyte, prior in enumerate(self._priors)
        ]

    def _compares(self, assay: Assay, age_h: float) -> bool:
        """Return whether there is an estimate at the assay's sampling time that still holds at an age.

        One from spectra does not, if they showed an addition that has since been entered or withdrawn.
        """
        if (covariates := self._sample_covariates.get(assay.time_h)) is None:
            return False
        then_h = float(covariates[0, AGE])
        shown = [each for each in self.ledger.additions if self._sees_additions and each.time_h + INSTANT_H < then_h]
        return all(each.applies_at(then_h) == each.applies_at(age_h) for each in shown)

    def _observations(
        self, additions: Sequence[Addition], overlaps: Sequence[Overlaps], since_h: float, age_h: float
    ) -> list[list[Observation]]:
        """Return each analyte's assays from `since_h` on that are known at an age, in the order of sampling."""
        sampled = self.ledger.assays_between(since_h, age_h)
        assays = [assay for assay in sampled if assay.applies_at(age_h) and self._compares(assay, age_h)]
        dilutions, additions_by_assay = mass_balance(
            additions, np.array([assay.time_h for assay in assays]), len(self._priors)
        )
        observations: list[list[Observation]] = [[] for _ in self._priors]
        for assay, dilution, added in zip(assays, dilutions[:, 0].tolist(), additions_by_assay.tolist(), strict=True):
            covariates = tuple(self._sample_covariates[assay.time_h][assay.analyte].tolist())
            accepted = assay.accepted_h - INSTANT_H <= age_h
            earlier = overlaps[assay.analyte].before(assay.time_h)
            observations[assay.analyte].append(
                Observation(assay, covariates, dilution, added[assay.analyte], accepted, earlier)
            )
        return observations

    @property
    def held(self) -> frozenset[int]:
        """The keys of the assays that are held for review."""
        posteriors = self._effect.posteriors if self._effect else []
        return frozenset(held.observation.assay.key for posterior in posteriors for held in posterior.held)

    def save(self) -> Floats:
        """Return a checkpoint, as one flat array. Databases hold checkpoints, so a new layout needs a new number.

        CHECKPOINT_LAYOUT and `state` come first. If covariates are kept, rows of a time and the flattened
        covariates follow: one for the last frame, with NaN as its time, and one for each sample.
        """
        rows = np.empty(0)
        if self._last_covariates is not None:
            covariates = np.array([self._last_covariates, *self._sample_covariates.values()])
            rows = np.column_stack([[np.nan, *self._sample_covariates], covariates.reshape(len(covariates), -1)])
        return np.concatenate([[CHECKPOINT_LAYOUT], self.state, rows.ravel()])

    def load(self, saved: Floats) -> None:
        """Continue from a checkpoint. Raises ValueError if it has another layout, or does not fit this model."""
        if saved[:1].tolist() != [CHECKPOINT_LAYOUT]:
            raise ValueError("the checkpoint was written by another release")
        saved = saved[1:]
        analytes, columns = len(self._priors), self._priors[0].residuals.columns
        state = saved[: len(self.state)].reshape(self.state.shape)
        rows = saved[len(self.state) :].reshape(-1, 1 + analytes * columns)
        self.state = state.copy()
        self._last_covariates = rows[0, 1:].reshape(analytes, columns) if len(rows) else None
        self._sample_covariates = {float(row[0]): row[1:].reshape(analytes, columns) for row in rows[1:]}


def _apply_additions(effect: LedgerEffect, age: Floats, estimates: Estimates, bounds: Bounds) -> None:
    """Apply the mass balance in place, and widen the intervals by the uncertainty of the amounts added."""
    analytes = len(effect.posteriors)
    dilution, added = mass_balance(effect.additions, age, analytes)
    for analyte, overlaps in enumerate(effect.overlaps):
        if overlaps:
            learnt = overlaps.learnt(age)
            estimates.value[:, analyte] -= learnt
            estimates.uncorrected[:, analyte] -= learnt
            slack = overlaps.slack(age, effect.posteriors[analyte].last_used_h) * dilution[:, 0]
            bounds.below[:, analyte], bounds.above[:, analyte] = slack
    estimates.value[:] = estimates.value * dilution + added
    estimates.uncorrected[:] = estimates.uncorrected * dilution + added
    # An analyte's last assay has measured what was added before it, so only later additions are uncertain.
    last_assay_h = np.array([each.last_used_h for each in effect.posteriors])
    dilution_then, added_then = mass_balance(effect.additions, last_assay_h, analytes)
    added_since = added - added_then.diagonal() * dilution / dilution_then[:, 0]
    bounds.half_width[:] = np.hypot(bounds.half_width * dilution, Z90 * ADDITION_SD * added_since)
