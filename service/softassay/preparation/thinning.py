"""Fewer frames for training on stored batches, whether they come from the store or from an export."""

from dataclasses import replace

import numpy as np

from softassay_models.analysis.influence import coarse
from softassay_models.data.batch import Batch
from softassay_models.features.impossible import without_sentinels

# Features are in hours, so more frames than this teach a model nothing more.
MAX_FRAMES = 4000


def thinned(batch: Batch) -> Batch:
    """Return the batch with neighbouring frames averaged, so that it has at most MAX_FRAMES."""
    if len(batch.time_h) <= MAX_FRAMES:
        return batch
    # In a mean, training could no longer recognise a sentinel.
    ages, values = coarse(replace(batch, values=without_sentinels(batch.values)), MAX_FRAMES)
    excluded = None
    if batch.excluded is not None:
        excluded = np.isnan(values) & (coarse(replace(batch, values=batch.excluded * 1.0), MAX_FRAMES)[1] > 0)
    return replace(batch, time_h=ages, values=values, doubtful=None, excluded=excluded)
