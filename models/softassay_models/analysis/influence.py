"""Which tags move an estimate, found by running the batch again with each tag's history replaced."""

import numpy as np

from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch
from softassay_models.model import Model
from softassay_models.uncertainty.residuals import VALUE

FRAMES = 200


def coarse(batch: Batch, frames: int = FRAMES) -> tuple[Floats, Floats]:
    """Reduce a batch to at most `frames` frames by averaging neighbours, and return their ages and values."""
    ends = evenly(len(batch.time_h), frames)
    starts, present = np.r_[0, ends[:-1] + 1], np.isfinite(batch.values)
    sums = np.add.reduceat(np.where(present, batch.values, 0), starts)
    counts = np.add.reduceat(present.astype(float), starts)
    return batch.time_h[ends], np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def _changes(model: Model, age: Floats, values: Floats, replaced: Floats, at: slice) -> Floats:
    """Return (tags, frames, analytes): the estimate minus the estimate with one tag's values from `replaced`."""
    tags = values.shape[1]
    # (tags + 1, frames, tags): variant i has tag i replaced, and the last variant is the batch as it was.
    variants = np.where(np.eye(tags + 1, tags, dtype=bool)[:, None], replaced, values)
    processed = model.pipeline.advance(model.pipeline.start(tags + 1), np.tile(age, (tags + 1, 1)), variants)
    estimates = model.covariates(processed[:, at])[..., VALUE]
    changes: Floats = estimates[-1] - estimates[:-1]
    return changes


def contributions(model: Model, batch: Batch, at: slice = slice(-1, None)) -> Floats:
    """Return (tags, frames, analytes): how much higher the estimate is than if the tag had followed its age curve.

    `at` selects among the frames of the coarse batch; the default is the last one.
    """
    age, values = coarse(batch)
    return _changes(model, age, values, model.pipeline.screen.curves.at(age), at)


def tag_loss_effects(model: Model, batch: Batch) -> Floats:
    """Return (tags, frames, analytes): how the estimate changes if the tag fails a third of the way through."""
    age, values = coarse(batch, 60)
    first = len(age) // 3
    failed = np.where(np.arange(len(age))[:, None] < first, values, np.nan)
    return _changes(model, age, values, failed, slice(first, None, 4))
