"""Which assays training uses, and why it leaves out each other one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import SuspectAssay, Variable
from softassay_models.data.exclusions import Exclusion
from softassay_models.features.screening import Screen
from softassay_models.methods.table import SampleFrames
from softassay_models.review.findings import hours
from softassay_models.review.result import ReviewedAssay

SUSPECT = "it looks like a typing error"


def with_usable_assays(batch: Batch, screen: Screen) -> Batch:
    """Return the batch with the samples that lack readings marked as not measured."""
    return replace(batch, assays=np.where(SampleFrames.of(batch, screen).usable[:, None], batch.assays, np.nan))


def _results(batch: Batch, analytes: Sequence[Variable]) -> Iterator[tuple[int, int, ReviewedAssay]]:
    """Yield each result of the batch with its row and column."""
    for row, column in np.argwhere(~np.isnan(batch.assays)).tolist():
        time_h, value = float(batch.assay_time_h[row]), float(batch.assays[row, column])
        yield row, column, ReviewedAssay(batch=batch.name, analyte=analytes[column].name, time_h=time_h, value=value)


def cleaned_assays(
    batch: Batch, analytes: Sequence[Variable], screen: Screen, estimates: Floats
) -> Iterator[ReviewedAssay]:
    """Yield the assays of a cleaned batch, with their `estimates` (samples, analytes) or what readings they lack."""
    frames, recent, _, usable = SampleFrames.of(batch, screen)
    for row, column, assay in _results(batch, analytes):
        if usable[row]:
            estimate = float(estimates[row, column])
            yield replace(assay, estimate=None if np.isnan(estimate) else estimate)
        elif frames[row] < 0:
            yield replace(assay, left_out="it is from before the first reading")
        elif not recent[row]:
            yield replace(assay, left_out=f"the last reading before it is at {hours(batch.time_h[frames[row]])}")
        else:
            yield replace(assay, left_out="most tags have no value at its age")


def excluded_assays(
    recorded: Batch, rest: Batch, analytes: Sequence[Variable], exclusions: Sequence[Exclusion]
) -> Iterator[ReviewedAssay]:
    """Yield the assays that the exclusions took out of a batch, of which `rest` is left."""
    remaining = {assay for _, _, assay in _results(rest, analytes)}
    for _, _, assay in _results(recorded, analytes):
        if assay not in remaining:
            reasons = [each.reason for each in exclusions if each.drops_assay(assay.batch, assay.analyte, assay.time_h)]
            why = f"excluded: {'; '.join(reasons)}" if reasons else "every tag is excluded at its age"
            yield replace(assay, left_out=why)


def suspect_assay(suspect: SuspectAssay) -> ReviewedAssay:
    return ReviewedAssay(
        batch=suspect.batch, analyte=suspect.analyte, time_h=suspect.time_h, value=suspect.value, left_out=SUSPECT
    )
