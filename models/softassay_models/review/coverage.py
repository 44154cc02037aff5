"""The ages at which no assay teaches a model anything."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.card import Variable
from softassay_models.review.findings import Finding, between

# A stretch without an assay in any batch is reported from this share of a batch's length.
ALL_BATCHES_SHARE = 0.2
# In one batch, it must be this share of the length, and this many times the longest stretch of a usual batch.
ONE_BATCH_SHARE, ONE_BATCH_FACTOR = 0.25, 2.0
# If more batches than this have no assay of an analyte, they share one finding.
MAX_SINGLE_BATCHES = 2


def _longest_stretch(ages_h: Floats, end_h: float) -> tuple[float, float]:
    """Return the first and last age of the longest stretch between 0 and `end_h` that holds none of the ages."""
    edges = np.r_[0, np.sort(ages_h[ages_h < end_h]), end_h]
    longest = int(np.diff(edges).argmax())
    return float(edges[longest]), float(edges[longest + 1])


def uncovered_ages(batches: Sequence[Batch], analytes: Sequence[Variable]) -> Iterator[Finding]:
    """Find the long stretches without an assay. The batches hold only the assays that are used."""
    length_h = usual_length_h(batches)
    found: dict[tuple[str | None, float, float], list[str]] = defaultdict(list)
    for index, analyte in enumerate(analytes):
        ages = [batch.assay_time_h[~np.isnan(batch.assays[:, index])] for batch in batches]
        from_h, to_h = _longest_stretch(np.concatenate(ages), length_h)
        if to_h - from_h > ALL_BATCHES_SHARE * length_h:
            found[None, from_h, to_h].append(analyte.name)
        stretches = [_longest_stretch(own, float(batch.time_h[-1])) for own, batch in zip(ages, batches, strict=True)]
        longest_h = [to_h - from_h for (from_h, to_h), own in zip(stretches, ages, strict=True) if len(own)]
        limit_h = max(ONE_BATCH_SHARE * length_h, ONE_BATCH_FACTOR * float(np.median(longest_h or [np.inf])))
        without = [batch.name for batch, own in zip(batches, ages, strict=True) if not len(own)]
        if MAX_SINGLE_BATCHES < len(without) < len(batches):
            text = f"{len(without)} of the {len(batches)} batches have no usable assay of {analyte.name}"
            yield Finding(kind="uncovered", analytes=(analyte.name,), text=text)
        for batch, own, (from_h, to_h) in zip(batches, ages, stretches, strict=True):
            if to_h - from_h > limit_h if len(own) else len(without) <= MAX_SINGLE_BATCHES:
                found[batch.name, from_h, to_h].append(analyte.name)
    for (name, from_h, to_h), names in found.items():
        what = f"assay of {', '.join(names)} {between(from_h, to_h)}"
        text = f"No batch has a usable {what}" if name is None else f"It has no usable {what}"
        yield Finding(kind="uncovered", batch=name, analytes=tuple(names), from_h=from_h, to_h=to_h, text=text)
