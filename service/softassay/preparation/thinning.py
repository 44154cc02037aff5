"""Fewer frames for training on stored batches, whether they come from the store or from an export."""

from dataclasses import replace

import numpy as np

from softassay_models.analysis.influence import coarse
from softassay_models.data.arrays import Floats, Ints, evenly
from softassay_models.data.batch import Batch, last_at
from softassay_models.features.impossible import without_sentinels

# Features are in hours, so more frames than this teach a model nothing more.
MAX_FRAMES = 4000
# A calibration learns from the spectra beside the assays. The others only show the batch's course.
MAX_SPECTRA = 1000


def spectra_to_keep(time_h: Floats, assay_time_h: Floats) -> Ints:
    """Return the indices of at most MAX_SPECTRA spectra: those around each assay, and others spread over the batch."""
    if len(time_h) <= MAX_SPECTRA:
        return np.arange(len(time_h))
    around = np.unique(np.clip(last_at(time_h, assay_time_h)[:, None] + [-1, 0, 1], 0, len(time_h) - 1))
    around = around[evenly(len(around), MAX_SPECTRA * 3 // 4)]
    return np.union1d(around, evenly(len(time_h), MAX_SPECTRA - len(around)))


def thinned(batch: Batch) -> Batch:
    """Return the batch with neighbouring frames averaged, so that it has at most MAX_FRAMES, and with fewer spectra."""
    if (spectra := batch.spectra) and len(spectra.time_h) > MAX_SPECTRA:
        rows = spectra_to_keep(spectra.time_h, batch.assay_time_h)
        batch = replace(batch, spectra=spectra[rows])
    if len(batch.time_h) <= MAX_FRAMES:
        return batch
    # In a mean, training could no longer recognise a sentinel.
    ages, values = coarse(replace(batch, values=without_sentinels(batch.values)), MAX_FRAMES)
    excluded = None
    if batch.excluded is not None:
        excluded = np.isnan(values) & (coarse(replace(batch, values=batch.excluded * 1.0), MAX_FRAMES)[1] > 0)
    return replace(batch, time_h=ages, values=values, doubtful=None, excluded=excluded)
