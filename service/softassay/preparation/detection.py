"""Recognising a totaliser by its behaviour in past batches, where neither a mapping nor plant.toml gives its kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import scipy

from softassay.preparation.unwrapping import is_reset
from softassay_models.data.arrays import Floats

# These three are shares of the usual rise in a batch.
MAX_NOISE = 0.01
NEAR = 0.05
ROUNDING = 1e-9
# A pump that is switched on and off also falls to zero, but far more often than a totaliser is reset.
MIN_RISES_PER_RESET = 10
# A set point that is raised now and then also only rises.
MIN_RISES = 3
# Starting volumes and weights differ by less than this share of the largest.
LIKE_STARTS = 0.25
# A dropout or spike is off by more than this share of the batch's span, and they make up at most this share of it.
GLITCH_SHARE, MAX_GLITCHES = 0.05, 1 / 3
# In readings. A flow that pauses looks like a long dropout, so that is passed over only if the name says "total".
LONGEST_GLITCH, LONGEST_GLITCH_IF_NAMED = 2, 10
TOTALISER_NAME = re.compile(r"total|(^|[^a-z])(cum|sum|tot)([^a-z]|$)|cumul|counter|累计", re.IGNORECASE)


class Behaviour(Enum):
    """What a tag's values say about its kind."""

    TOTALISER = auto()
    RISING_LEVEL = auto()
    """It only rises, but from a like value in every batch, as a volume does. That value may matter."""
    OTHER = auto()


@dataclass(frozen=True)
class _Course:
    """A tag's course in one batch, if its falls to near zero are taken for resets."""

    start: float
    end: float
    rise: float
    rising_steps: int
    largest_fall: float
    resets: list[tuple[float, float]]
    """For each reset, the count before it and the first rise after it, which is NaN if there is none."""

    @classmethod
    def of(cls, counts: Floats) -> "_Course":
        falls_far = is_reset(counts[:-1], counts[1:])
        totals = counts + np.append(0, np.cumsum(counts[:-1] * falls_far))
        steps = np.diff(counts)
        rising = np.flatnonzero(steps > 0)
        reset_rows = np.flatnonzero(falls_far)
        next_rises = np.append(steps[rising], np.nan)[np.searchsorted(rising, reset_rows)]
        return cls(
            start=counts[0],
            end=counts[-1],
            rise=totals[-1] - totals[0],
            rising_steps=len(rising),
            largest_fall=(np.maximum.accumulate(totals) - totals).max(),
            resets=list(zip(counts[reset_rows].tolist(), next_rises.tolist(), strict=True)),
        )


def _without_glitches(counts: Floats, longest: int) -> Floats:
    """The counts without their dropouts and spikes of up to `longest` readings, unless there are too many of those."""
    # In a short batch, a wide window would take the neighbours of a glitch for glitches too.
    longest = min(longest, int(MAX_GLITCHES * len(counts) / 2))
    # A median leaves a rising count as it is, apart from the few readings around a reset.
    usual = scipy.ndimage.median_filter(counts, 2 * longest + 1, mode="nearest")
    glitches = np.abs(counts - usual) > GLITCH_SHARE * np.ptp(usual)
    return counts[~glitches] if np.count_nonzero(glitches) <= MAX_GLITCHES * len(counts) else counts


def behaviour_of(name: str, batches: Sequence[Floats]) -> Behaviour:
    """Judge a tag by its raw values in each batch, which are in the order of time and may hold NaN.

    A totaliser only rises, apart from noise and resets. So does the volume of a fed batch, and therefore one more sign
    is needed: it starts at zero and never falls at all, it is reset, it starts where another batch ended, its starts
    are far apart, or its name says that it is a total. A few dropouts and spikes are passed over.
    """
    known = [counts for values in batches if len(counts := values[~np.isnan(values)]) > 1]
    if not known:
        return Behaviour.OTHER
    named = TOTALISER_NAME.search(name)
    longest_glitch = LONGEST_GLITCH_IF_NAMED if named else LONGEST_GLITCH
    # Most tags plainly fall in the first batch, which saves following them through all the others.
    courses = [_Course.of(_without_glitches(known[0], longest_glitch))]
    if courses[0].largest_fall > NEAR * np.ptp(np.concatenate(known)):
        return Behaviour.OTHER
    courses += [_Course.of(_without_glitches(counts, longest_glitch)) for counts in known[1:]]
    moving = [course for course in courses if course.rise > 0]
    if not moving or np.median([course.rising_steps for course in moving]) < MIN_RISES:
        return Behaviour.OTHER
    rise = float(np.median([course.rise for course in moving]))
    starts, ends = np.array([(course.start, course.end) for course in courses]).T
    largest_fall = max(course.largest_fall for course in courses)
    if largest_fall > MAX_NOISE * rise or starts.min() < -NEAR * rise:
        return Behaviour.OTHER

    # Noise around zero looks like many small resets, which say nothing.
    resets = [reset for course in courses for reset in course.resets if reset[0] > MAX_NOISE * rise]
    if MIN_RISES_PER_RESET * len(resets) > sum(course.rising_steps for course in courses):
        return Behaviour.OTHER
    # After a reset a totaliser counts up again, whereas a flow stays off or jumps back to where it was.
    counted_on = sum(not is_reset(before, before - next_rise) and next_rise > 0 for before, next_rise in resets)
    if 2 * counted_on < len(resets):
        return Behaviour.OTHER

    by_start = np.argsort(starts)
    follows_on = np.abs(starts[by_start[1:]] - ends[by_start[:-1]]) <= NEAR * rise
    signs = (
        # A level that grows with the culture, such as a cooling flow, also starts at zero, but it wavers.
        starts.max() <= NEAR * rise and largest_fall <= ROUNDING * rise,
        bool(resets),
        2 * follows_on.sum() >= len(courses),
        np.ptp(starts) > max(rise, LIKE_STARTS * starts.max()),
        named,
    )
    if any(signs):
        return Behaviour.TOTALISER
    return Behaviour.RISING_LEVEL if starts.max() > NEAR * rise else Behaviour.OTHER
