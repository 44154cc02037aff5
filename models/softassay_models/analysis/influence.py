"""Which tags move an estimate, found by running the batch again with each tag's history replaced."""

from dataclasses import replace

import numpy as np

from softassay_models.data.arrays import Floats, Ints, evenly, previous_frame
from softassay_models.data.batch import Batch
from softassay_models.data.conditions import Conditions
from softassay_models.features.pipeline import TYPICAL_PAST_FRAMES
from softassay_models.features.rates import BLOCKS
from softassay_models.features.signals import CumulativeSignals
from softassay_models.model import Model
from softassay_models.uncertainty.residuals import VALUE

FRAMES = 200
# Tags are worked through in groups whose largest array has about this many numbers.
GROUP_CELLS = 1 << 21


def coarse(batch: Batch, frames: int = FRAMES) -> tuple[Floats, Floats]:
    """Reduce a batch to at most `frames` frames by averaging neighbours, and return their ages and values."""
    ends = evenly(len(batch.time_h), frames)
    starts, present = np.r_[0, ends[:-1] + 1], np.isfinite(batch.values)
    sums = np.add.reduceat(np.where(present, batch.values, 0), starts)
    counts = np.add.reduceat(present.astype(float), starts)
    return batch.time_h[ends], np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def _screened(model: Model, batch: Batch, frames: int) -> tuple[Floats, Floats]:
    """Return the ages and values of the coarse batch, with its missing and impossible readings imputed."""
    screen = model.pipeline.screen
    impossible = screen.limits.impossible(batch.values, np.diff(batch.time_h, prepend=0))
    age, values = coarse(replace(batch, values=np.where(impossible, np.nan, batch.values)), frames)
    state, elapsed_h = np.full((1, screen.state_size), np.nan), np.diff(age, prepend=0)
    return age, screen.advance(state, age[None], elapsed_h[None], values[None]).values[0]


def _changes(model: Model, conditions: Conditions, age: Floats, values: Floats, replaced: Floats, at: slice) -> Floats:
    """Return (tags, frames, analytes): the estimate minus the estimate with one tag's values from `replaced`.

    A history feature depends on one tag only. So the windows run twice, not once for each tag, and each variant of the
    batch takes one tag's columns from the second run.
    """
    pipeline, rates, tags = model.pipeline, model.pipeline.rates, values.shape[1]
    frames = np.arange(len(age))[at]
    if not tags:
        return np.empty((0, len(frames), len(model.analyte_models)))
    both = np.array([values, replaced])
    if age[0] > pipeline.screen.gap_h:  # The pipeline assumes a typical past for a batch that it joins late.
        past_h = age[0] * np.arange(TYPICAL_PAST_FRAMES) / TYPICAL_PAST_FRAMES
        both = np.concatenate([np.tile(pipeline.screen.curves.at(past_h), (2, 1, 1)), both], axis=1)
        age, frames = np.r_[past_h, age], frames + TYPICAL_PAST_FRAMES
    actual, other = (pipeline.history_features(age, each) for each in both)  # (frames, columns)
    # (tags, blocks): the columns of each tag.
    columns = pipeline.history.age + np.arange(pipeline.history.blocks * tags).reshape(-1, tags).T
    if rates:
        mixed = rates.standardised(actual) @ rates.mixing
        moved = rates.standardised(other) - rates.standardised(actual)

    def signals_of(changed: Ints, stage: CumulativeSignals) -> Floats:
        own_values = np.where((changed[:, None] == stage.tags)[:, None], *both[::-1, :, stage.tags])
        ages = np.tile(age, (len(changed), 1))
        before = previous_frame(ages, np.full(len(changed), np.nan))
        return stage.advance(np.zeros((len(changed), stage.state_size)), ages, before, own_values)[:, frames]

    def estimates(changed: Ints, swapped: Ints) -> Floats:
        """Return (variants, frames, analytes), where each variant has one tag `changed`, with the columns `swapped`."""
        features = np.tile(actual[frames], (len(swapped), 1, 1))
        for variant, own in zip(features, swapped, strict=True):
            variant[:, own] = other[np.ix_(frames, own)]
        if rates:
            variants = mixed + moved[:, swapped].swapaxes(0, 1) @ rates.mixing[swapped]
            elapsed_h = np.tile(np.diff(age, prepend=0), (len(swapped), 1))
            integrated = rates.integrate(np.zeros((len(swapped), rates.state_size)), elapsed_h, variants)
            features = np.concatenate([features, integrated[:, frames]], axis=2)
        if pipeline.signals:
            features = np.concatenate([features, signals_of(changed, pipeline.signals)], axis=2)
        ages, known = (np.tile(each, (len(swapped), 1)) for each in (age[frames], model.condition_columns(conditions)))
        return model.covariates(features, ages, known)[..., VALUE]

    cells = len(frames) * actual.shape[1] + (len(age) * BLOCKS * len(rates.shift) if rates else 0)
    group = max(GROUP_CELLS // cells, 1)
    groups = np.split(np.arange(tags), range(group, tags, group))
    changed = np.concatenate([estimates(each, columns[each]) for each in groups])
    changes: Floats = estimates(np.array([-1]), columns[:1, :0]) - changed
    return changes


def contributions(model: Model, batch: Batch, at: slice = slice(-1, None)) -> Floats:
    """Return (tags, frames, analytes): how much higher the estimate is than if the tag had followed its age curve.

    `at` selects among the frames of the coarse batch; the default is the last one.
    """
    age, values = _screened(model, batch, FRAMES)
    return _changes(model, batch.conditions, age, values, model.pipeline.screen.curves.at(age), at)


def tag_loss_effects(model: Model, batch: Batch) -> Floats:
    """Return (tags, frames, analytes): how the estimate changes if the tag fails a third of the way through."""
    age, values = _screened(model, batch, 60)
    first = len(age) // 3
    failed = model.pipeline.screen.imputed_in_turn(age, values, first)
    return _changes(model, batch.conditions, age, values, failed, slice(first, None, 4))


def condition_loss_effects(model: Model, batch: Batch) -> Floats:
    """Return (conditions, frames, analytes): how the estimate changes if the condition is not known."""
    age, values = _screened(model, batch, 60)
    features = model.pipeline.features(replace(batch, time_h=age, values=values), np.arange(0, len(age), 4))

    def estimates(without: str) -> Floats:
        known = model.condition_columns({name: value for name, value in batch.conditions.items() if name != without})
        return model.covariates(features[None], age[None, ::4], known[None])[0, ..., VALUE]

    return np.array([estimates(condition.name) for condition in model.card.conditions]) - estimates("")
