"""The rates of a recorded batch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softassay_models.data.arrays import Floats, part_of
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import INSTANT_H, Ledger, condition_entries
from softassay_models.features.pipeline import chunks
from softassay_models.model import Model
from softassay_models.rates.rate import Rate
from softassay_models.rates.tracker import RateTracker


def predict_rates(
    model: Model, rates: Sequence[Rate], batch: Batch, ledger: Ledger, at_h: Floats, broth: Batch | None = None
) -> Estimates:
    """Return the rates (ages, rates) at the ages `at_h`, each from the last frame by then.

    `broth` is the same batch with the tags and conditions that the rates take, if those are not the model's own.
    """
    broth = broth or batch
    of_broth = broth.ledger()
    changes_h = np.union1d(ledger.condition_changes_h, of_broth.condition_changes_h)
    periods = np.searchsorted(changes_h, batch.time_h + INSTANT_H, side="right")
    # An age before the first frame takes the last row, which stays blank.
    by_frame = Estimates.blank((len(batch.time_h) + 1, len(rates)))
    by_frame.lower_quality(-1, Quality.BAD, "there is no reading by this time")
    frames, calibrated = batch.frame_at(at_h), model.calibrated(batch)
    # Conditions describe the whole batch, so it is run once for each set of them.
    for period in np.unique(periods[frames[frames >= 0]]).tolist():
        rows = np.flatnonzero(periods == period)
        last_h = float(batch.time_h[rows[-1]])
        state = model.start_batch(replace(ledger, conditions=condition_entries(ledger.conditions_at(last_h))))
        tracker, parts = RateTracker(rates, model, state), []
        for chunk in chunks(rows[-1] + 1):
            age, tags = batch.time_h[chunk], broth.values[chunk]
            doubtful, of_spectra = (part_of(each, (None, chunk)) for each in (batch.doubtful, calibrated))
            estimates = model.advance([state], age[None], batch.values[None, chunk], doubtful, of_spectra)[0]
            model.check_recipe(batch.recipe, estimates)
            sound = np.ones(tags.shape, bool) if broth.doubtful is None else ~broth.doubtful[chunk]
            parts.append(tracker.advance(age, tags, sound, estimates, of_broth.conditions_at(last_h)))
        by_frame[rows] = Estimates.joined(parts)[rows]
    found = by_frame[frames]
    is_stale = at_h - np.append(batch.time_h, np.inf)[frames] > model.gap_h
    found.lower_quality(is_stale, Quality.UNCERTAIN, "the last reading is old")
    return found
