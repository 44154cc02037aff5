"""A model that was trained on fed batches, without being told of the feeds, counts an entered feed once."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Addition
from softassay_models.training import train
from support import ANALYTES, INPUTS, pensim_batches

ONE_BOLUS, DAILY, NEVER = {168: 10}, dict.fromkeys(range(120, 336, 24), 1.8), {}


def culture(rng, feeds, start):
    """A 14-day culture that is sampled daily, before any feed, and its hourly glucose. `feeds` are g/L by age."""
    glucose, cells, appetite = rng.normal(start, 0.2), rng.normal(0.5, 0.04), rng.normal(0.006, 0.0004)
    age, truth, oxygen = np.arange(337.0), [], []
    additions = [Addition(time_h=hour, share=dose / 400, concentrations=(400,)) for hour, dose in feeds.items()]
    for hour in range(337):
        truth.append(glucose)
        oxygen.append([cells * rng.normal(1, 0.02)])
        glucose += feeds.get(hour, 0) / 400 * (400 - glucose) - appetite * cells
        cells *= 1 + 0.03 * (1 - cells / 15)
    assays = np.array(truth)[::24, None] * rng.normal(1, 0.02, (15, 1))
    return Batch(str(rng.random()), age, np.array(oxygen), age[::24], assays, additions=additions), np.array(truth)


def trained_untold(feeds, start):
    rng = np.random.default_rng(0)
    past = [replace(culture(rng, feeds, start)[0], additions=()) for _ in range(8)]
    return train(past, [Variable("oxygen")], [Variable("glucose")])


def coverage(made, truth):
    return ((made.lower <= truth) & (truth <= made.upper)).mean()


def test_a_bolus_that_the_training_curves_show_counts_once():
    model, rng = trained_untold(ONE_BOLUS, 14), np.random.default_rng(1)
    cultures = [culture(rng, ONE_BOLUS, 14) for _ in range(10)]
    batch, truth = cultures[0]
    for lab_delay_h in (None, 1):
        made = model.predict(batch, ledger=batch.ledger(lab_delay_h))[:, 0]
        assert np.abs([made.value - truth, made.uncorrected - truth])[:, 169:240].max() < 2
        covered = [coverage(model.predict(b, ledger=b.ledger(lab_delay_h))[169:, 0], t[169:]) for b, t in cultures]
        assert np.mean(covered) > 0.85
        assert (made.upper - made.lower)[200] < 7
        assert "assay" not in made.reason[-1]


@pytest.mark.parametrize(("past_feeds", "feeds", "start"), [(DAILY, DAILY, 6), (NEVER, ONE_BOLUS, 24)])
def test_where_the_curves_cannot_tell_the_interval_covers_both_until_the_next_assay(past_feeds, feeds, start):
    model, (batch, truth) = trained_untold(past_feeds, start), culture(np.random.default_rng(1), feeds, start)
    alone, corrected = (model.predict(batch, ledger=batch.ledger(delay_h))[169:, 0] for delay_h in (None, 1))
    assert coverage(alone, truth[169:]) > 0.85
    assert coverage(corrected, truth[169:]) > 0.85
    assert corrected.value[0] == pytest.approx(truth[169], abs=0.7)
    assert corrected.lower[0] < corrected.value[0] - 0.9 * feeds[168]
    assert "held" not in corrected.reason[-1]
    without_next_feed = replace(batch, additions=[each for each in batch.additions if each.time_h < 192])
    settled = model.predict(batch, np.array([193.0]), without_next_feed.ledger(1))[0, 0]
    assert settled.value == pytest.approx(truth[192], abs=0.7)
    assert settled.upper - settled.lower < feeds[168]


def test_a_lag_phase_is_not_taken_for_a_routine_feed():
    *past, batch = pensim_batches(7)
    model, ages = train(past, INPUTS, ANALYTES, "kta-lssvr"), np.array([12.0, 22.0, 40.0])
    glucose = [each.name for each in ANALYTES].index("glucose")
    feed = Addition(time_h=10, share=1 / 101, concentrations=tuple(500 * (np.arange(len(ANALYTES)) == glucose)))
    unfed = model.predict(batch, ages).value[:, glucose]
    fed = model.predict(batch, ages, replace(batch, additions=[feed]).ledger(None)).value[:, glucose]
    assert fed == pytest.approx((100 * unfed + 500) / 101)
