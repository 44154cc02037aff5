"""Tags that drift: away from the other batches within one batch, or steadily from one batch to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.stats import kendalltau

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.card import Variable
from softassay_models.review.findings import Finding, between, runs

# Batches are compared by their means in this many bins of age, up to the usual length.
BINS = 60
EARLY_BINS, SMOOTHING_BINS = BINS // 4, 9
# A batch may be this many bins ahead of the others, or behind them.
SLACK_BINS = 2
MIN_OTHER_BATCHES = 3
# Beyond this many batches, the most extreme other one does not count, so that two faults do not hide each other.
MANY_BATCHES = 12
# A tag is far out if it is beyond the others' range by (MARGIN + FEW_BATCHES / others) times that range, and by
# MIN_MARGIN of its whole range. It must stay there for DRIFT_BINS bins.
MARGIN, FEW_BATCHES, MIN_MARGIN, DRIFT_BINS = 0.5, 8.0, 0.05, 8
# If more tags than this are far out, the batch went differently, and no single probe is to blame.
MAX_SINGLE_TAGS = 2
# A trend over the batches needs this rank correlation with their order, and may be this likely to arise by chance.
TREND_TAU, TREND_CHANCE = 0.6, 0.002


def _bin_means(batch: Batch, edges_h: Floats) -> Floats:
    """Return (BINS, tags). A bin without a reading takes its value from its neighbours, if it is not an outer one."""
    means = np.full((BINS, batch.values.shape[1]), np.nan)
    bins = np.searchsorted(edges_h, batch.time_h, side="right") - 1
    for tag, values in enumerate(batch.values.T):
        known = ~np.isnan(values) & (bins >= 0) & (bins < BINS)
        counts, sums = (np.bincount(bins[known], weights, BINS) for weights in (None, values[known]))
        if len(filled := np.flatnonzero(counts)):
            means[:, tag] = np.interp(np.arange(BINS), filled, sums[filled] / counts[filled], np.nan, np.nan)
    return means


def _highest_of_others(curves: Floats) -> Floats:
    """Return, for curves (batches, BINS), the highest value that the other batches have at about each age."""
    nearby = maximum_filter1d(np.nan_to_num(curves, nan=-np.inf), 2 * SLACK_BINS + 1, axis=1)
    ranked = np.sort(nearby, axis=0)[::-1]
    rank = int(len(curves) > MANY_BATCHES)
    highest: Floats = np.where(nearby >= ranked[rank], ranked[rank + 1], ranked[rank])
    return highest


def _departures(curves: Floats) -> Iterator[tuple[int, int, int, str]]:
    """Yield the batch, the first and last bin, and the side of each batch's longest stretch far from the others."""
    others = np.count_nonzero(~np.isnan(curves), axis=0) - 1
    # Few other batches at some age say little of the range there.
    comparable = minimum_filter1d(others, 3) >= max(MIN_OTHER_BATCHES, len(curves) // 3)
    if not comparable.any():
        return
    high = np.where(comparable, _highest_of_others(curves), np.nan)
    low = np.where(comparable, -_highest_of_others(-curves), np.nan)
    whole_range = np.nanmax(high, axis=1) - np.nanmin(low, axis=1)
    margin = (MARGIN + FEW_BATCHES / np.maximum(others, 1)) * (high - low) + MIN_MARGIN * whole_range[:, None]
    margin += 1e-3 * np.abs(high)
    for side, excess in (("above", curves - high), ("below", low - curves)):
        far_out = excess > margin
        for number in np.flatnonzero(far_out.sum(axis=1) >= DRIFT_BINS).tolist():
            outside = runs(excess[number] > 0).tolist()
            first, last = max(outside, key=lambda run: far_out[number, run[0] : run[1] + 1].sum())
            if far_out[number, first : last + 1].sum() >= DRIFT_BINS:
                yield number, first, last, side


def _smoothed(curves: Floats) -> Floats:
    """Return the moving average of curves (batches, BINS), in the bins that have a value."""
    known = ~np.isnan(curves)
    sums = uniform_filter1d(np.nan_to_num(curves), SMOOTHING_BINS, axis=1, mode="constant")
    counts = uniform_filter1d(known.astype(float), SMOOTHING_BINS, axis=1, mode="constant")
    means: Floats = np.divide(sums, counts, out=np.full(curves.shape, np.nan), where=known)
    return means


def _all_departures(curves: Floats) -> Iterator[tuple[int, int, int, str]]:
    """Yield the departures of the curves, and then those of their smoothed changes since the batch's early bins.

    The second kind shows a drift within the spread of the batches' set points, or of a tag's fluctuations.
    """
    early_levels = np.ma.masked_invalid(curves[:, :EARLY_BINS]).mean(axis=1).filled(np.nan)
    reported = set()
    for compared in (curves, _smoothed(curves) - early_levels[:, None]):
        found = [each for each in _departures(compared) if each[0] not in reported]
        reported |= {each[0] for each in found}
        yield from found


def _trend(curves: Floats, variable: Variable) -> Iterator[Finding]:
    """Report a tag whose level follows the order of the batches."""
    present = np.ma.masked_invalid(curves)
    levels = (present - present.mean(axis=0)).mean(axis=1).compressed()
    if len(levels) <= MIN_OTHER_BATCHES or np.ptp(levels) <= MIN_MARGIN * (present.max() - present.min()):
        return
    trend = kendalltau(np.arange(len(levels)), levels)
    if abs(trend.statistic) >= TREND_TAU and trend.pvalue <= TREND_CHANCE:
        change = np.polyfit(np.linspace(0, 1, len(levels)), levels, 1)[0]
        amount = f"{abs(change):.2g} {variable.unit or ''}".strip()
        text = f"{variable.name} {'rises' if change > 0 else 'falls'} from batch to batch, by about {amount} in all"
        yield Finding(kind="drift", tags=(variable.name,), text=text)


def drifting_tags(batches: Sequence[Batch], inputs: Sequence[Variable]) -> Iterator[Finding]:
    """Find the drifts. The batches are in the order in which they ran."""
    if len(batches) <= MIN_OTHER_BATCHES:
        return
    edges_h = np.linspace(0, usual_length_h(batches), BINS + 1)
    means = np.array([_bin_means(batch, edges_h) for batch in batches])
    by_batch = defaultdict(list)
    for tag, variable in enumerate(inputs):
        yield from _trend(means[..., tag], variable)
        for number, first, last, side in _all_departures(means[..., tag]):
            batch = batches[number]
            end_h = float(batch.time_h[-1])
            from_h, to_h = float(edges_h[first]), end_h if last == BINS - 1 else min(float(edges_h[last + 1]), end_h)
            course = f"drifts {'up' if side == 'above' else 'down'}, unlike" if first else f"lies far {side}"
            text = f"{variable.name} {course} the other batches, {between(from_h, to_h)}"
            by_batch[batch.name].append(
                Finding(kind="drift", batch=batch.name, tags=(variable.name,), from_h=from_h, to_h=to_h, text=text)
            )
    for name, found in by_batch.items():
        tags = tuple(dict.fromkeys(tag for each in found for tag in each.tags))
        if len(tags) <= MAX_SINGLE_TAGS:
            yield from found
        else:
            text = f"It is unlike the other batches in {', '.join(tags)}"
            yield Finding(kind="drift", batch=name, tags=tags, text=text)
