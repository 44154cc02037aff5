"""Growth rates, production and uptake rates, and yields."""

from dataclasses import replace

import numpy as np
import pytest

from softassay.simulator import pensim
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import Addition, Assay, Ledger
from softassay_models.rates.broth import Broth, Feed
from softassay_models.rates.rate import Rate
from softassay_models.rates.tracker import RateTracker
from softassay_models.rates.whole_batch import predict_rates
from support import pensim_batches

FEED, VOLUME = map(list(pensim.TAGS).index, ("feed", "volume"))
PENICILLIN, BIOMASS, GLUCOSE = range(3)
BROTH = Broth(VOLUME, 1.0, (Feed(FEED, 1.0),))
GROWTH = Rate(BIOMASS, "presence", BIOMASS, broth=BROTH, names=("biomass", "biomass"))
UPTAKE = Rate(GLUCOSE, "presence", BIOMASS, is_uptake=True, broth=BROTH, names=("glucose", "biomass"))
YIELD = Rate(BIOMASS, "uptake", GLUCOSE, broth=BROTH, names=("biomass", "glucose"))


@pytest.fixture(scope="module")
def run():
    return pensim.simulate(1, seed=5, hours=160)[0]


@pytest.fixture(scope="module")
def fed(run):
    return replace(pensim_batches(1, seed=5, hours=160)[0], conditions={"feed_glucose": run.conditions["feed_glucose"]})


def rate_of(model, rate, batch, ledger=None, broth=None):
    return predict_rates(model, [rate], batch, ledger or batch.ledger(), batch.time_h, broth)[:, 0]


def with_tag(batch, tag, values):
    changed = batch.values.copy()
    changed[:, tag] = values
    return replace(batch, values=changed)


def test_rates_follow_the_simulator(auto, run, fed):
    dilution, (_, biomass, glucose) = run.tags[:, FEED] / run.tags[:, VOLUME], run.truth.T
    growth = np.gradient(np.log(biomass)) + dilution
    uptake = (dilution * (fed.conditions["feed_glucose"] - glucose) - np.gradient(glucose)) / biomass
    for rate, truth in ((GROWTH, growth), (UPTAKE, uptake), (YIELD, growth / uptake)):
        found = rate_of(auto, rate, fed, fed.ledger(3))
        assert np.median(found.value[90:] / truth[90:]) == pytest.approx(1, abs=0.2)
        assert np.mean(((found.lower <= truth) & (truth <= found.upper))[20:]) > 0.8, rate
    assert np.mean(rate_of(auto, GROWTH, fed).value[20:35]) == pytest.approx(growth[20:35].mean(), rel=0.2)


def test_a_lab_correction_is_not_growth(auto, fed):
    alone = auto.predict(fed).value[:, BIOMASS]
    ledger = Ledger([Assay(time_h=100, known_h=102, analyte=BIOMASS, value=1.1 * alone[100], accepted_h=0)])
    step = np.diff(np.log(auto.predict(fed, ledger=ledger).value[:, BIOMASS])).take(101)
    moved = rate_of(auto, GROWTH, fed, ledger).value - rate_of(auto, GROWTH, fed).value
    assert step > 0.04 and np.abs(moved[100:]).max() < 0.01 * step


def test_an_addition_is_neither_growth_nor_uptake_even_if_it_is_entered_late(auto, fed):
    bolus = Addition(time_h=100.5, known_h=102, share=0.1, concentrations=(0, 0, 200))
    ledger = replace(fed.ledger(), additions=[bolus])
    by_volume = with_tag(fed, VOLUME, fed.values[:, VOLUME] / np.where(fed.time_h > 100.5, 0.9, 1))
    # Taken for growth, it would be -0.025/h. It does widen the interval, which smooths the rate a little more.
    for rate in (GROWTH, replace(GROWTH, broth=Broth(VOLUME))):
        plain = rate_of(auto, rate, fed).value
        np.testing.assert_allclose(rate_of(auto, rate, fed, ledger, by_volume).value[102:], plain[102:], atol=5e-4)
    uptake = rate_of(auto, UPTAKE, fed, ledger, by_volume).value[102:110]
    np.testing.assert_allclose(uptake, rate_of(auto, UPTAKE, fed).value[102:110], rtol=0.1)


@pytest.mark.parametrize(
    ("broth", "tag", "values"),
    [
        pytest.param(BROTH, FEED, lambda age: 2.0, id="a chemostat"),
        pytest.param(Broth(VOLUME), VOLUME, lambda age: 100 * np.exp(0.02 * age), id="a rising volume"),
        pytest.param(
            Broth(feeds=(Feed(FEED, 1e-3, True),)), FEED, lambda age: 1e5 * np.expm1(0.02 * age), id="a total"
        ),
    ],
)
def test_growth_makes_up_for_dilution(model, fed, broth, tag, values):
    shown = with_tag(with_tag(fed, VOLUME, 100), tag, values(fed.time_h))
    shown = replace(shown, conditions={"start_volume": 100.0})
    undiluted = rate_of(model, replace(GROWTH, broth=Broth()), fed).value
    diluted = rate_of(model, replace(GROWTH, broth=broth), fed, broth=shown).value
    np.testing.assert_allclose((diluted - undiluted)[70:], 0.02, atol=1e-3)


def test_a_withdrawal_is_no_loss_of_cells(model, fed):
    drawn = with_tag(fed, VOLUME, np.where(fed.time_h < 100, 100, 80))
    found = rate_of(model, replace(GROWTH, broth=Broth(VOLUME)), fed, broth=drawn)
    np.testing.assert_allclose(found.value, rate_of(model, replace(GROWTH, broth=Broth()), fed).value, atol=1e-12)


def test_a_rate_says_what_it_lacks(model, fed):
    def at(row, rate, batch=fed, broth=None):
        found = rate_of(model, rate, batch, broth=broth)
        assert np.isnan(found.value[row]) == (found.quality[row] == Quality.BAD)
        return Quality(found.quality[row]).name, found.reason[row]

    assert at(0, GROWTH) == ("BAD", "it needs estimates over the last 2 h")
    assert at(100, UPTAKE, replace(fed, conditions={})) == (
        "BAD",
        "give the batch the condition feed_glucose, or 0 if the feed has none",
    )
    only_feed = Broth(feeds=BROTH.feeds)
    assert at(100, replace(UPTAKE, broth=only_feed))[0] == "BAD"
    quality, reason = at(100, replace(GROWTH, broth=only_feed))
    assert quality == "UNCERTAIN" and "dilution is not allowed for" in reason
    lost = with_tag(fed, FEED, np.where(fed.time_h == 99, np.nan, fed.values[:, FEED]))
    assert "feed tag was faulty" in at(100, GROWTH, broth=lost)[1]
    assert "feed tag" not in at(110, GROWTH, broth=lost)[1]
    rows = (fed.time_h < 80) | (fed.time_h >= 100)
    assert at(80, GROWTH, replace(fed, time_h=fed.time_h[rows], values=fed.values[rows]))[0] == "BAD"


def test_frame_by_frame_and_across_a_checkpoint_it_is_the_same_and_its_state_does_not_grow(model, fed):
    rates, ledger, sound = [replace(GROWTH, window_h=20), UPTAKE], fed.ledger(3), np.ones(fed.values.shape, bool)
    state = model.start_batch(ledger)
    tracker, parts = RateTracker(rates, model, state), []
    size = len(tracker.save())
    model.advance_selected(state, fed.time_h[:50], fed.values[:50], None, tracker.needed(fed.time_h[:50]))
    tracker.catch_up(fed.time_h[:50], fed.values[:50], sound[:50])
    for row in (slice(index, index + 1) for index in range(50, 80)):
        saved, tracker = tracker.save(), RateTracker(rates, model, state)
        tracker.load(saved)
        estimates = model.advance([state], fed.time_h[None, row], fed.values[None, row])[0]
        parts.append(tracker.advance(fed.time_h[row], fed.values[row], sound[row], estimates, fed.conditions))
    whole, found = predict_rates(model, rates, fed, ledger, fed.time_h[50:80]), Estimates.joined(parts)
    np.testing.assert_allclose([found.value, found.upper], [whole.value, whole.upper], rtol=1e-7)
    assert (found.reason == whole.reason).all() and len(tracker.save()) == size
    with pytest.raises(ValueError, match="other rates"):
        RateTracker([GROWTH, UPTAKE], model, state).check(tracker.save())
