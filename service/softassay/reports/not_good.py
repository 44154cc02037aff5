"""The time for which a batch's estimates were not good, summed up by cause."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

import numpy as np

from softassay_models.data.arrays import Floats, Ints

# Reasons that differ only in their numbers and times have one cause. The 2 of "pump2" is no number.
_NUMBERS = re.compile(r"(?<![\w.])-?\d[\d.:e+-]*")
_SINCE = re.compile(r",? since .*")


@dataclass(frozen=True)
class Cause:
    analytes: tuple[str, ...]
    quality: int
    reason: str
    """As it was first worded."""
    hours: float
    stretches: int
    from_h: float
    to_h: float


@dataclass(frozen=True)
class NotGood:
    hours: dict[str, dict[int, float]] = field(default_factory=dict)
    """By analyte and quality. An estimate with several causes counts once."""
    causes: list[Cause] = field(default_factory=list)
    """The longest first."""


@lru_cache(maxsize=1024)
def _causes(reason: str) -> dict[str, str]:
    """Return each part of a reason, by what is left of it without its numbers."""
    return {_NUMBERS.sub("", _SINCE.sub("", part)): part for part in reason.split("; ")}


def sum_up(
    frame_h: Floats, gaps: Sequence[tuple[float, float]], estimates: Iterable[tuple[str, float, int, str]]
) -> NotGood:
    """Sum up the estimates that were not good, each given as its analyte, age, quality and reason.

    An estimate stands from its frame until the next one, but not through a gap.
    """
    ages_by_reason: dict[tuple[str, int, str], list[float]] = defaultdict(list)
    for analyte, age_h, quality, reason in estimates:
        ages_by_reason[analyte, quality, reason].append(age_h)
    if not ages_by_reason:
        return NotGood()
    # A cause holds in most frames of a long batch, so the frames are looked up once for each reason.
    ages = np.fromiter(chain.from_iterable(ages_by_reason.values()), float)
    ends = np.cumsum([len(each) for each in ages_by_reason.values()])
    frames_by_reason = np.split(np.searchsorted(frame_h, ages).clip(max=len(frame_h) - 1), ends[:-1])
    by_quality: dict[tuple[str, int], list[Ints]] = defaultdict(list)
    by_cause: dict[tuple[str, int, str], tuple[str, list[Ints]]] = {}
    for (analyte, quality, reason), frames in zip(ages_by_reason, frames_by_reason, strict=True):
        by_quality[analyte, quality].append(frames)
        for key, wording in _causes(reason).items():
            by_cause.setdefault((analyte, quality, key), (wording, []))[1].append(frames)

    standing_h = np.diff(frame_h, append=frame_h[-1])
    standing_h[np.isin(frame_h, [start for start, _ in gaps])] = 0

    def joined(parts: list[Ints]) -> Ints:
        return np.flatnonzero(np.bincount(np.concatenate(parts)))

    hours: dict[str, dict[int, float]] = defaultdict(dict)
    for (analyte, quality), parts in by_quality.items():
        hours[analyte][quality] = float(standing_h[joined(parts)].sum())
    # Analytes for which a cause held in the very same frames share a row.
    causes: dict[tuple[int, str, bytes], Cause] = {}
    for (analyte, quality, key), (wording, parts) in by_cause.items():
        rows = joined(parts)
        from_h, to_h = float(frame_h[rows[0]]), float(frame_h[rows[-1]] + standing_h[rows[-1]])
        stretches = 1 + int((np.diff(rows) > 1).sum())
        own = Cause((), quality, wording, float(standing_h[rows].sum()), stretches, from_h, to_h)
        shared = causes.get(same := (quality, key, rows.tobytes()), own)
        causes[same] = replace(shared, analytes=(*shared.analytes, analyte))
    return NotGood(dict(hours), sorted(causes.values(), key=lambda cause: -cause.hours))
