"""Lab correction and intervals, on the default method."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Addition, Assay, Ledger
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.plausibility import Comparison


def titer(auto, batch, *assays):
    return auto.predict(batch, ledger=Ledger(assays))[:, 0]


def assay(alone, time_h, factor, **ages):
    return Assay(time_h=time_h, analyte=0, value=factor * alone.value[time_h], **ages)


def test_intervals_hold_on_new_batches(auto, unseen):
    for delay_h in (None, 4):
        inside = []
        for each in unseen:
            made = auto.predict(each, each.assay_time_h, each.ledger(delay_h))
            inside.append((made.lower <= each.assays) & (each.assays <= made.upper))
            assert (made.lower >= 0).all()
        assert 0.85 < np.vstack(inside)[:, :2].mean() < 0.995


def test_assays_correct_a_batch_that_runs_high(auto, batch):
    high = replace(batch, assays=1.15 * batch.assays)
    without, with_lab = (auto.predict(high, high.assay_time_h, high.ledger(delay)) for delay in (None, 4))
    assert rmse(with_lab.value[:, 0] - high.assays[:, 0]) < 0.5 * rmse(without.value[:, 0] - high.assays[:, 0])
    np.testing.assert_allclose(with_lab.uncorrected, without.value)


def test_an_assay_acts_from_when_it_is_known_until_it_is_voided(auto, batch, alone):
    made = titer(auto, batch, assay(alone, 200, 1.03, known_h=204, withdrawn_h=380))
    np.testing.assert_allclose(made.value[np.r_[:204, 380:401]], alone.value[np.r_[:204, 380:401]])
    assert (made.value[204:300] > alone.value[204:300]).all()
    narrowing = (made.upper - made.lower) / (alone.upper - alone.lower)
    assert narrowing[204] < narrowing[370] <= 1 + 1e-9


def test_an_assay_never_corrects_the_estimate_that_it_judges(auto, batch, alone):
    made = titer(auto, batch, assay(alone, 200, 1.03))
    assert made.value[200] == pytest.approx(alone.value[200], abs=1e-12)
    assert made.value[201] > alone.value[201]


@settings(max_examples=6)
@given(st.permutations([300, 310, 320]))
def test_the_order_of_arrival_does_not_matter(auto, batch, alone, arrivals):
    def final(known):
        results = zip((100, 180, 260), (1.02, 0.98, 1.04), known, strict=True)
        return titer(auto, batch, *(assay(alone, t, factor, known_h=k) for t, factor, k in results)).value[320:]

    np.testing.assert_allclose(final(arrivals), final([101, 181, 261]))


@pytest.mark.parametrize("factor", [2, 0.3])
def test_an_implausible_assay_is_held_until_accepted_or_confirmed(auto, batch, alone, factor):
    sound, odd = assay(alone, 150, 1), assay(alone, 200, factor)
    held = titer(auto, batch, sound, odd, assay(alone, 250, 1))
    without = titer(auto, batch, sound, assay(alone, 250, 1))
    np.testing.assert_allclose(held.value, without.value, atol=1e-9)
    assert (held.quality[201:] == Quality.UNCERTAIN).all()
    assert "assay at 200.0 h is implausible" in held.reason[201]
    for moved in (
        titer(auto, batch, sound, replace(odd, accepted_h=213)),
        titer(auto, batch, sound, odd, assay(alone, 212, factor)),
    ):
        assert moved.value[210] == pytest.approx(without.value[210])
        assert (moved.value[213] / alone.value[213] - 1) / (factor - 1) > 0.25
        assert "implausible" not in moved.reason[213]


@pytest.mark.parametrize("factor", [1000, 10, 5, 0.1, 0.001])
def test_a_repeated_slip_is_released_only_by_a_person(auto, batch, alone, factor):
    sound, slips = assay(alone, 80, 1), [assay(alone, time_h, factor) for time_h in (100, 112, 124)]
    held = titer(auto, batch, sound, *slips)
    np.testing.assert_allclose(held.value, titer(auto, batch, sound).value, atol=1e-9)
    assert (held.quality[101:] == Quality.UNCERTAIN).all()
    assert held.reason[125].count("is implausible") == 3
    accepted = titer(auto, batch, sound, replace(slips[0], accepted_h=105))
    assert (accepted.value[105] / alone.value[105] - 1) / (factor - 1) > 0.25
    assert "implausible" not in accepted.reason[105]


def test_assays_far_outside_training_do_not_confirm_each_other_whatever_their_ratio(auto, batch, alone):
    made = titer(auto, batch, assay(alone, 100, 30), assay(alone, 112, 70), assay(alone, 124, 1e30))
    np.testing.assert_allclose(made.value, alone.value)
    assert made.reason[125].count("far outside all past batches") == 3


@pytest.mark.parametrize("value", [-9999, -0.5, np.inf])
def test_an_impossible_assay_is_not_used_even_if_it_is_accepted(auto, batch, alone, value):
    made = titer(auto, batch, *(Assay(time_h=t, analyte=0, value=value, accepted_h=120) for t in (100, 112)))
    np.testing.assert_allclose([made.value, made.upper], [alone.value, alone.upper])
    assert (made.quality[101:] == Quality.UNCERTAIN).all()
    assert "is impossible" in made.reason[130]


def test_noise_just_below_zero_is_a_sound_assay(auto, batch):
    assert titer(auto, batch, Assay(time_h=12, analyte=0, value=-0.001)).quality[13] == Quality.GOOD


def test_a_first_assay_that_is_five_times_too_high_is_held(auto, batch, alone):
    made = titer(auto, batch, assay(alone, 100, 5), assay(alone, 112, 1))
    np.testing.assert_allclose(made.value, titer(auto, batch, assay(alone, 112, 1)).value, atol=1e-9)
    assert (made.quality[101:] == Quality.UNCERTAIN).all()


def test_a_surprising_assay_is_used_but_is_not_good_until_the_next_one_agrees(auto, batch, alone):
    factor = 1 + 3.5 * (alone.upper[200] / alone.value[200] - 1)
    made = titer(auto, batch, assay(alone, 200, factor), assay(alone, 212, factor))
    assert made.value[201] > alone.upper[201]
    assert made.quality[[200, 201, 212, 213]].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("repeats", [1, 2])
@pytest.mark.parametrize("first_h", [0, 190])
def test_a_slip_near_zero_is_held(auto, batch, first_h, repeats):
    sound = replace(batch, assays=np.where(batch.assay_time_h[:, None] < first_h, np.nan, batch.assays))
    rows = np.flatnonzero(batch.assay_time_h >= 190)[:repeats]
    slipped, without = sound.assays.copy(), sound.assays.copy()
    slipped[rows, 2], without[rows, 2] = 10 * slipped[rows, 2], np.nan
    made, expected = (auto.predict(batch, ledger=replace(batch, assays=a).ledger(0))[:, 2] for a in (slipped, without))
    np.testing.assert_allclose(made.value, expected.value, atol=1e-9)
    assert (made.quality[batch.time_h > batch.assay_time_h[rows[0]]] == Quality.UNCERTAIN).all()


def test_a_slip_that_a_wide_interval_allows_is_doubtful():
    ages = np.array([0, 100.0])
    past = Forecaster.fit(
        [Batch("", ages, ages[:, None], ages, np.array([[0], [end]])) for end in (15.0, 25.0)], 0, "", 0
    )
    slipped = Comparison(value=1, time_h=50, expected=10, sd=4, previous=8, error=4, past=past)
    assert slipped.is_doubtful and not slipped.is_implausible
    assert not replace(slipped, value=5).is_doubtful


def test_a_batch_that_starts_differently_is_followed_at_once_unless_the_next_assay_disagrees(auto, batch):
    usual = auto.predict(batch).value[:, 2]

    def glucose(second_factor):
        assays = [Assay(time_h=t, analyte=2, value=factor * usual[t]) for t, factor in ((1, 4), (6, second_factor))]
        return auto.predict(batch, ledger=Ledger(assays))[:, 2]

    real, slipped = glucose(4), glucose(1)
    assert (real.value[[2, 7]] > 3 * usual[[2, 7]]).all()
    assert "held" not in real.reason[7]
    assert (slipped.quality[2:] == Quality.UNCERTAIN).all()
    only_second = auto.predict(batch, ledger=Ledger([Assay(time_h=6, analyte=2, value=usual[6])]))
    assert slipped.value[7] == pytest.approx(only_second.value[7, 2])
    assert "the assay at 1.0 h is implausible" in slipped.reason[7]


def test_a_crash_is_followed_from_its_second_assay_on(auto, batch, alone):
    crash = [assay(alone, t, factor) for t, factor in ((188, 1), (200, 0.6), (212, 0.35), (224, 0.15))]
    made = titer(auto, batch, *crash)
    for each in crash[2:]:
        assert made.lower[each.time_h + 1] < each.value < made.upper[each.time_h + 1] < alone.value[each.time_h]
        assert "held" not in made.reason[each.time_h + 1]


def test_a_checkpoint_of_the_released_layout_is_refused_whatever_its_size(auto, batch):
    batch_state = auto.start_batch(batch.ledger(4))
    auto.advance([batch_state], batch.time_h[None, :50], batch.values[None, :50])
    with pytest.raises(ValueError, match="another release"):
        auto.start_batch().load(np.r_[49.0, batch_state.save()[1:]])


def test_sound_assays_near_zero_are_not_held(model, unseen):
    for each in unseen:
        assert "held" not in " ".join(model.predict(each, ledger=each.ledger(2)).reason[-1])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=10)
@given(cut=st.integers(1, 399), seed=st.integers(0, 99))
def test_nothing_after_a_time_changes_an_estimate_up_to_it(auto, batch, cut, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(batch.values.shape) < 0.02, np.nan, batch.values)
    feed = Addition(time_h=cut + 0.5, share=0.1, concentrations=(0, 0, 400))
    whole = replace(batch, values=values)
    changed = replace(
        whole,
        values=np.where(whole.time_h[:, None] > cut, values * rng.uniform(0, 3, values.shape), values),
        assays=np.where(whole.assay_time_h[:, None] + 4 > cut, 5.0, whole.assays),
        additions=[feed],
    )
    short = replace(whole, time_h=whole.time_h[: cut + 1], values=values[: cut + 1])
    expected, *others = (auto.predict(each, ledger=each.ledger(4))[: cut + 1] for each in (whole, changed, short))
    for made in others:
        np.testing.assert_allclose([made.value, made.upper], [expected.value, expected.upper], rtol=0, atol=1e-9)
        np.testing.assert_array_equal(made.reason, expected.reason)


def test_frame_by_frame_through_saved_states_equals_the_whole_batch(auto, batch):
    values = batch.values[:120].copy()
    values[60:90, 4] = np.nan
    gappy, parts = replace(batch, time_h=batch.time_h[20:120], values=values[20:]), []
    saved = auto.start_batch().save()
    for frame in range(100):
        batch_state = auto.start_batch(gappy.ledger(4))
        batch_state.load(saved)
        parts.append(
            auto.advance(
                [batch_state], gappy.time_h[None, frame : frame + 1], gappy.values[None, frame : frame + 1]
            ).upper[0, 0]
        )
        saved = batch_state.save()
    np.testing.assert_allclose(parts, auto.predict(gappy, ledger=gappy.ledger(4)).upper, rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_correction_that_is_carried_forward_equals_one_made_afresh(auto, batch, alone, seed):
    random = np.random.default_rng(seed)

    def later(time_h, chance):
        return time_h + random.uniform(0, 80) if random.random() < chance else np.inf

    assays = [
        assay(alone, at, random.choice([1.03, 0.98, 10]), known_h=later(at, 1), key=key)
        for key, at in enumerate(random.integers(60, 300, 25).tolist())
    ]
    assays = [
        replace(each, withdrawn_h=later(each.known_h, 0.3), accepted_h=later(each.known_h, 0.3)) for each in assays
    ]
    whole = titer(auto, batch, *assays)
    for age in range(100, 400, 40):
        standing = [
            replace(each, known_h=age, withdrawn_h=np.inf, accepted_h=age if each.accepted_h <= age else np.inf)
            for each in assays
            if each.applies_at(age)
        ]
        assert titer(auto, batch, *standing).value[age] == pytest.approx(whole.value[age], abs=1e-9)


def test_each_assay_is_looked_at_a_few_times_however_many_there_are(auto, batch, alone, monkeypatch):
    looked_at, applies_at = [], Assay.applies_at
    monkeypatch.setattr(Assay, "applies_at", lambda each, age: looked_at.append(each) or applies_at(each, age))
    titer(auto, batch, *(assay(alone, at, 1.01, known_h=at + 2) for at in range(100, 300)))
    assert 200 <= len(looked_at) <= 4 * 200
