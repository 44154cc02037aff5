"""Which tags move an estimate, found by running the batch again with each tag's history replaced."""

import numpy as np

from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch
from softassay_models.model import Model
from softassay_models.uncertainty.residuals import VALUE

FRAMES = 200


def coarse(batch: Batch, frames: int = FRAMES) -> tuple[Floats, Floats]:
    """Ages and values of at most `frames` frames, each the mean of those that it stands for."""
    ends = evenly(len(batch.time_h), frames)
    starts, present = np.r_[0, ends[:-1] + 1], np.isfinite(batch.values)
    sums, counts = (
        np.add.reduceat(each, starts) for each in (np.where(present, batch.values, 0), present.astype(float))
    )
    return batch.time_h[ends], np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def _changes(model: Model, age: Floats, values: Floats, replaced: Floats, at: slice) -> Floats:
    """(tags, frames, analytes): the estimate, less what it is with one tag's values from `replaced`."""
    tags = values.shape[1]
    variants = np.where(np.eye(tags + 1, tags, dtype=bool)[:, None], replaced, values)
    processed = model.pipeline.advance(model.pipeline.start(tags + 1), np.tile(age, (tags + 1, 1)), variants)
    found = model.covariates(processed[:, at])[..., VALUE]
    changes: Floats = found[-1] - found[:-1]
    return changes


def contributions(model: Model, batch: Batch, at: slice = slice(-1, None)) -> Floats:
    """(tags, frames, analytes): how much higher the estimate is than if the tag had run as in past batches."""
    age, values = coarse(batch)
    return _changes(model, age, values, model.pipeline.screen.curves.at(age), at)


def losses(model: Model, batch: Batch) -> Floats:
    """(tags, frames, analytes): how the estimate changes when the tag fails a third of the way through."""
    age, values = coarse(batch, 60)
    first = len(age) // 3
    return _changes(
        model, age, values, np.where(np.arange(len(age))[:, None] < first, values, np.nan), slice(first, None, 4)
    )
