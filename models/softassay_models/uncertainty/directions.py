"""Keeps an estimate from moving in a direction that its analyte never took in training.

The amount of a product that only accumulated does not fall, and the amount of a substrate rises only as far as it is
fed. So a concentration still falls by dilution, and a substrate that has run out stays at zero until the feed runs.
"""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.folds import rows_by_fold
from softassay_models.uncertainty.residuals import AGE, DILUTION, FEED, VALUE

# A batch has turned back if two assays in a row are this share of its highest value behind two earlier ones in a row.
TURN_SHARE = 0.1
# An analyte has a direction if at most this share of the batches turned back, and if the last assay of the median batch
# is less than END_SHARE behind.
TURNED_BATCHES, END_SHARE = 0.05, 0.03
# The feed may raise a substrate this many times as steeply as it ever did in training.
FEED_MARGIN = 2.0
MIN_ASSAYS = 3


def _never_turns(series: list[Floats], sizes: Floats) -> bool:
    """Return whether the series keep rising, apart from noise. `sizes` has the highest amount of each."""
    turned, behind_at_end = [], []
    for rising in series:
        reached = np.maximum.accumulate(np.minimum(rising[:-1], rising[1:]))
        turned.append((reached - np.maximum(rising[:-1], rising[1:])).max())
        behind_at_end.append(max(reached[-1], rising[-2]) - rising[-1])
    few_turned = np.mean(turned > TURN_SHARE * sizes) <= TURNED_BATCHES
    return bool(few_turned and np.median(behind_at_end / sizes) < END_SHARE)


def _direction(amounts: list[Floats], feeds: list[Floats]) -> tuple[float, float]:
    """Return one analyte's direction, and how far it may rise for each unit of feed."""
    sizes = np.array([np.abs(amount).max() or 1.0 for amount in amounts])
    changes = np.array([amount[-1] - amount[0] for amount in amounts])
    if np.median(changes / sizes) > TURN_SHARE:
        return (1.0 if _never_turns(amounts, sizes) else 0.0), 0.0
    if np.median([amount[0] - amount.min() for amount in amounts] / sizes) < TURN_SHARE:
        return 0.0, 0.0
    rise_per_feed = 0.0
    if (total := max(feed[-1] for feed in feeds)) > 0:
        rises, fed = (np.concatenate([np.diff(each) for each in series]) for series in (amounts, feeds))
        flowing = fed > 0.01 * total
        rise_per_feed = FEED_MARGIN * float(np.max(rises[flowing] / fed[flowing], initial=sizes.max() / total))
    consumed = [rise_per_feed * feed - amount for amount, feed in zip(amounts, feeds, strict=True)]
    return (-1.0, rise_per_feed) if _never_turns(consumed, sizes) else (0.0, 0.0)


@dataclass(frozen=True)
class Directions:
    """For each analyte, a progress that never falls: sign * (concentration * dilution - rise_per_feed * feed)."""

    signs: Floats
    """(analytes,): 1 for a product that accumulates, -1 for a substrate, and 0 for an analyte that may do anything."""
    rise_per_feed: Floats
    first_h: Floats
    """The usual age of the first assay. An earlier estimate is too unsure to hold later ones to."""
    step_h: float
    """The progress is recorded once in each step of age, so that it does not depend on how often frames come."""

    @classmethod
    def fit(cls, amounts: Floats, feed: Floats, batch: Ints, age_h: Floats, step_h: float) -> "Directions | None":
        """Learn from the assays times their dilution (samples, analytes). Returns None if none has a direction."""
        found = np.zeros((3, amounts.shape[1]))
        for analyte, amount in enumerate(amounts.T):
            measured = (rows[~np.isnan(amount[rows])] for rows in rows_by_fold(batch))
            if series := [rows for rows in measured if len(rows) >= MIN_ASSAYS]:
                found[:2, analyte] = _direction([amount[rows] for rows in series], [feed[rows] for rows in series])
                found[2, analyte] = np.median([age_h[rows[0]] for rows in series])
        return cls(found[0], found[1], found[2], step_h) if found[0].any() else None

    def _progress(self, value: Floats, covariates: Floats, analyte: int | slice) -> Floats:
        amount = value * covariates[..., DILUTION] - self.rise_per_feed[analyte] * covariates[..., FEED]
        return self.signs[analyte] * amount

    def hold(self, state: Floats, covariates: Floats, recorded: Bools) -> None:
        """Move the estimates in `covariates` (vessels, frames, analytes, columns) up to the progress made before.

        `state` (vessels, analytes) is that progress, and starts as NaN. `recorded` (vessels, frames) marks
        the frames that later ones are held to.
        """
        progress = self._progress(covariates[..., VALUE], covariates, slice(None))
        counted = np.where(recorded[..., None] & (covariates[..., AGE] >= self.first_h), progress, np.nan)
        reached = np.fmax(state[:, None], np.fmax.accumulate(counted, axis=1))
        state[:] = reached[:, -1]
        covariates[..., VALUE] += self.signs * np.fmax(reached - progress, 0) / covariates[..., DILUTION]

    def held_since(
        self, analyte: int, value: Floats, covariates: Floats, then: float, covariates_then: Floats
    ) -> Floats:
        """Return one analyte's estimates (frames,), moved up to the progress of the estimate `then`."""
        behind = self._progress(np.array(then), covariates_then, analyte) - self._progress(value, covariates, analyte)
        held: Floats = value + self.signs[analyte] * np.maximum(behind, 0) / covariates[:, DILUTION]
        return held
