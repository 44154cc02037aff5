"""Lab correction and intervals, on the default method."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softassay_models.data.arrays import rmse
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Addition, Assay, Ledger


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


@pytest.mark.parametrize("factor", [10, 0.1, 0.3])
def test_an_implausible_assay_is_held_until_accepted_or_confirmed(auto, batch, alone, factor):
    sound, odd = assay(alone, 150, 1), assay(alone, 200, factor)
    held = titer(auto, batch, sound, odd, assay(alone, 250, 1))
    np.testing.assert_allclose(held.value, alone.value, atol=1e-9)
    assert (held.quality[201:] == Quality.UNCERTAIN).all()
    assert "assay at 200.0 h is implausible" in held.reason[201]
    for moved in (
        titer(auto, batch, sound, replace(odd, accepted_h=213)),
        titer(auto, batch, sound, odd, assay(alone, 212, factor)),
    ):
        assert moved.value[210] == pytest.approx(alone.value[210])
        assert (moved.value[213] / alone.value[213] - 1) / (factor - 1) > 0.25
        assert "implausible" not in moved.reason[213]


def test_sound_assays_near_zero_are_not_held(model, unseen):
    for each in unseen:
        assert "held" not in " ".join(model.predict(each, ledger=each.ledger(2)).reason[-1])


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
