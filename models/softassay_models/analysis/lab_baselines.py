"""Giving a baseline the assays and additions that a sensor gets, so that the two can be compared fairly."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from softassay_models.analysis.evaluation import Estimator, Trainer, split
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates
from softassay_models.data.ledger import INSTANT_H, mass_balance
from softassay_models.errors import DataError
from softassay_models.uncertainty.residuals import Z90

Update = Callable[[Floats, Floats, Floats, Floats, Floats], Floats]
"""Corrects estimates (ages,) at some ages by one or more earlier assays.

It is given the estimates, their ages, and the assays' ages, values and own estimates, each (assays,) and oldest first.
"""


def _bias_update(gain: float, value: Floats, _at_h: Floats, _ages: Floats, assays: Floats, own: Floats) -> Floats:
    """The industry's filtered bias update: at each assay, bias += gain (residual - bias)."""
    weights = gain * (1 - gain) ** np.arange(len(assays))[::-1]
    return value + weights @ (assays - own)


def _carried_on(share: float, _value: Floats, at_h: Floats, ages: Floats, assays: Floats, _own: Floats) -> Floats:
    """The last assay, carried on by a share of the slope between the last two."""
    slope = (assays[-1] - assays[-2]) / (ages[-1] - ages[-2]) if len(ages) > 1 and ages[-1] > ages[-2] else 0.0
    return float(assays[-1]) + share * float(slope) * (at_h - float(ages[-1]))


BIAS_UPDATES: list[Update] = [partial(_bias_update, gain) for gain in (0.0, 0.3, 0.6, 1.0)]
LAST_ASSAY: list[Update] = [partial(_carried_on, share) for share in (0.0, 0.5, 1.0)]


def _corrected(
    estimator: Estimator, batch: Batch, at_h: Floats, lab_delay_h: float, updates: Sequence[Update]
) -> tuple[Floats, Ints]:
    """Return the estimates (updates, ages, analytes) after each kind of update, and how many assays each age knew."""
    value, at_samples = (estimator(batch, ages, None).value for ages in (at_h, batch.assay_time_h))
    corrected, known = np.repeat(value[None], len(updates), axis=0), np.zeros(value.shape, np.intp)
    for analyte, assays in enumerate(batch.assays.T):
        rows = np.flatnonzero(~np.isnan(assays))
        known[:, analyte] = np.searchsorted(
            batch.assay_time_h[rows] + max(lab_delay_h, 2 * INSTANT_H), at_h + INSTANT_H
        )
        for count in np.unique(known[known[:, analyte] > 0, analyte]):
            ages, earlier = known[:, analyte] == count, rows[:count]
            history = batch.assay_time_h[earlier], assays[earlier], at_samples[earlier, analyte]
            for index, update in enumerate(updates):
                corrected[index, ages, analyte] = update(value[ages, analyte], at_h[ages], *history)
    return corrected, known


def _left_out_errors(
    batches: Sequence[Batch], trainer: Trainer, lab_delay_h: float, updates: Sequence[Update], floors: Floats
) -> Floats:
    """Return each update's RMSE (updates, analytes) on left-out training batches, once an assay is known."""
    squares = [np.full((len(updates), 1, len(floors)), np.nan)]
    for others, tests in split(batches):
        estimator = trainer(others)
        for batch in tests:
            corrected, known = _corrected(estimator, batch, batch.assay_time_h, lab_delay_h, updates)
            squares.append(np.where(known > 0, np.maximum(corrected, floors) - batch.assays, np.nan) ** 2)
    errors: Floats = np.sqrt(np.ma.masked_invalid(np.concatenate(squares, axis=1)).mean(axis=1).filled(np.nan))
    return errors


def _floors(batches: Sequence[Batch]) -> Floats:
    return np.where(np.fmin.reduce(np.vstack([batch.assays for batch in batches])) < 0, -np.inf, 0.0)


def corrected_by_lab(trainer: Trainer, updates: Sequence[Update], lab_delay_h: float) -> Trainer:
    """Let a baseline use a batch's earlier assays, by whichever of `updates` does best on the training batches."""

    def train(batches: Sequence[Batch]) -> Estimator:
        estimator, floors = trainer(batches), _floors(batches)
        try:
            errors = _left_out_errors(batches, trainer, lab_delay_h, updates, floors)
        except DataError:  # There is too little to choose by, so the last update is taken, without an interval.
            errors = np.full((len(updates), len(floors)), np.nan)
        best = len(updates) - 1 - np.nan_to_num(errors, nan=np.inf)[::-1].argmin(axis=0)
        analytes = np.arange(len(floors))

        def estimate(batch: Batch, at_h: Floats, _lab_delay_h: float | None) -> Estimates:
            estimates = estimator(batch, at_h, None)
            corrected, known = _corrected(estimator, batch, at_h, lab_delay_h, updates)
            half_width = np.where(known > 0, Z90 * errors[best, analytes], estimates.upper - estimates.value)
            estimates.value = np.maximum(corrected[best, :, analytes].T, floors)
            estimates.lower, estimates.upper = estimates.value - half_width, estimates.value + half_width
            return estimates

        return estimate

    return train


def with_additions(trainer: Trainer) -> Trainer:
    """Let a baseline learn the culture without its additions, and mix each batch's own into its estimates."""

    def without_additions(batch: Batch) -> Batch:
        return replace(batch, assays=batch.assays_without_additions(), additions=())

    def train(batches: Sequence[Batch]) -> Estimator:
        estimator, floors = trainer([without_additions(batch) for batch in batches]), _floors(batches)

        def estimate(batch: Batch, at_h: Floats, lab_delay_h: float | None) -> Estimates:
            estimates = estimator(without_additions(batch), at_h, lab_delay_h)
            kept, added = mass_balance(batch.additions, at_h, len(floors))
            estimates.value = np.maximum(estimates.value * kept + added, floors)
            estimates.lower, estimates.upper = estimates.lower * kept + added, estimates.upper * kept + added
            return estimates

        return estimate

    return train
