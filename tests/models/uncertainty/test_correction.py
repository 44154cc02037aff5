"""Lab correction, intervals and quality, on the default method."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softassay.simulator.faults import Fault
from softassay_models.analysis.influence import contributions
from softassay_models.data.arrays import rmse
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import Addition, Assay, Ledger
from softassay_models.uncertainty.forecast import Forecaster
from support import pensim_batches


@pytest.fixture(scope="module")
def unseen():
    return pensim_batches(8, seed=5)


@pytest.fixture(scope="module")
def batch(unseen):
    return unseen[0]


@pytest.fixture(scope="module")
def alone(auto, batch):
    return auto.predict(batch)[:, 0]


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
        track = auto.start_batch(gappy.ledger(4))
        track.load(saved)
        parts.append(
            auto.advance([track], gappy.time_h[None, frame : frame + 1], gappy.values[None, frame : frame + 1]).upper[
                0, 0
            ]
        )
        saved = track.save()
    np.testing.assert_allclose(parts, auto.predict(gappy, ledger=gappy.ledger(4)).upper, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("tag", "drop"), [("aeration", 15), ("power", 15), ("feed", 30)])
def test_a_process_fault_is_named_within_two_hours(auto, tag, drop):
    (faulty,) = pensim_batches(1, seed=3, varied=False, faults=[Fault.parse(f"{tag}:step:-{drop}@200-400")])
    made = auto.predict(faulty)
    assert (made.quality[:200] == Quality.GOOD).mean() > 0.98
    assert tag in made.reason[202, 0]


def test_a_failed_probe_widens_the_interval_and_the_estimate_goes_on(auto, batch, alone):
    for stuck, reason in (
        (np.nan, "co2 has no value since 199.0 h"),
        (batch.values[199, 6], "co2 is frozen since 199.0 h"),
    ):
        values = batch.values.copy()
        values[200:, 6] = stuck
        made = auto.predict(replace(batch, values=values))[300, 0]
        assert (made.quality, made.reason) == (Quality.UNCERTAIN, reason)
        assert made.upper - made.lower > alone.upper[300] - alone.lower[300]
        assert made.value == pytest.approx(alone.value[300], rel=0.05)


def test_tags_that_are_each_usual_but_not_together_are_flagged(auto, past):
    by_heat = sorted(past, key=lambda each: each.values[300, 9])
    values = by_heat[0].values.copy()
    values[:, 9] = by_heat[-1].values[:, 9]
    assert "does not agree with the other tags" in auto.predict(replace(by_heat[0], values=values)).reason[300, 0]


def test_a_late_join_a_gap_and_an_overdue_batch_are_said(auto, batch, alone):
    for frames in (np.r_[100:401], np.r_[:60, 100:401]):
        made = auto.predict(replace(batch, time_h=batch.time_h[frames], values=batch.values[frames]))[-1, 0]
        assert "readings are missing before 100.0 h" in made.reason
        assert made.value == pytest.approx(alone.value[-1], rel=0.1)
    assert "older than any" in auto.predict(replace(batch, time_h=1.5 * batch.time_h)).reason[-1, 0]


def test_only_tags_that_ran_unusually_have_a_contribution(auto, batch):
    values = auto.pipeline.screen.curves.at(batch.time_h[:200])
    values[:, 2] *= 1.1
    moved = contributions(auto, replace(batch, time_h=batch.time_h[:200], values=values))[:, 0, 1]
    assert moved[2] > 0.01
    np.testing.assert_allclose(np.delete(moved, 2), 0, atol=1e-9)


def test_the_forecast_holds_the_end_and_beats_the_reference(auto, unseen):
    forecaster, ends = auto.heads[1].forecaster, np.array([each.assays[-3:, 1].mean() for each in unseen])
    now = [auto.predict(each, np.array([200.0]), each.ledger(4))[0, 1] for each in unseen]
    bands = [forecaster.forecast(200, made.value, made.upper - made.value) for made in now]
    assert sum(band.lower[-1] <= end <= band.upper[-1] for band, end in zip(bands, ends, strict=True)) >= 7
    assert rmse(np.array([band.value[-1] for band in bands]) - ends) < rmse(forecaster.reference().value[-1] - ends)
    rising = auto.heads[0].forecaster.forecast(100, 0.5, 0.02)
    earliest, expected, latest = rising.reaches(0.9)
    assert 100 < earliest < expected < latest
    assert np.interp(expected, rising.time_h, rising.value) == pytest.approx(0.9)
    assert rising.reaches(5) == (None, None, None)


def test_a_target_that_lies_behind_is_reached_unless_the_batch_is_to_cross_it_again(auto):
    titer, _, glucose = (analyte_model.forecaster for analyte_model in auto.heads)
    assert titer.forecast(200, 1.0, 0.02).reaches(0.5) == (200, 200, 200)
    assert titer.forecast(400, 1.3, 0.02).reaches(0.5) == (400, 400, 400)
    assert glucose.forecast(200, 0.02, 0.01).reaches(5) == (200, 200, 200)
    assert glucose.forecast(200, 0.02, 0.01).reaches(50) == (None, None, None)
    assert glucose.forecast(200, 0.02, 0.01).converted(1000, 0).reaches(5000) == (200, 200, 200)
    ethanol = Forecaster.fit([(np.array([0, 10, 20.0]), np.array([0, 4, 0.0]))], 20, 0)
    assert ethanol.forecast(10, 4, 0.1).reaches(1)[1] == pytest.approx(17.5)
