from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Quality
from softassay_models.uncertainty.forecast import Forecaster


def test_the_forecast_holds_the_end_and_beats_the_reference(auto, unseen):
    forecaster, ends = auto.analyte_models[1].forecaster, np.array([each.assays[-3:, 1].mean() for each in unseen])
    now = [auto.predict(each, np.array([200.0]), each.ledger(4))[0, 1] for each in unseen]
    bands = [forecaster.forecast(200, made.value, made.upper - made.value) for made in now]
    assert sum(band.lower[-1] <= end <= band.upper[-1] for band, end in zip(bands, ends, strict=True)) >= 7
    assert rmse(np.array([band.value[-1] for band in bands]) - ends) < rmse(forecaster.reference().value[-1] - ends)
    rising = auto.analyte_models[0].forecaster.forecast(100, 0.5, 0.02)
    earliest, expected, latest = rising.reaches(0.9)
    assert 100 < earliest < expected < latest
    assert np.interp(expected, rising.time_h, rising.value) == pytest.approx(0.9)
    assert rising.reaches(5) == (None, None, None)


def test_a_target_that_lies_behind_is_reached_unless_the_batch_is_to_cross_it_again(auto):
    titer, _, glucose = (analyte_model.forecaster for analyte_model in auto.analyte_models)
    assert titer.forecast(200, 1.0, 0.02).reaches(0.5) == (200, 200, 200)
    assert titer.forecast(400, 1.3, 0.02).reaches(0.5) == (400, 400, 400)
    assert glucose.forecast(200, 0.02, 0.01).reaches(5) == (200, 200, 200)
    assert glucose.forecast(200, 0.02, 0.01).reaches(50) == (None, None, None)
    assert glucose.forecast(200, 0.02, 0.01).converted(1000, 0).reaches(5000) == (200, 200, 200)
    ethanol = Forecaster(20, np.interp(np.linspace(0, 20, 101), [0, 10, 20], [0, 4, 0])[None], 0)
    assert ethanol.forecast(14, 2.4, 0.1).reaches(1)[1] == pytest.approx(17.5)


def line(end_h=20, start=0.0, slope=1.0, **conditions):
    """A batch that is assayed each hour, and whose analyte runs straight until it reaches zero."""
    ages = np.arange(end_h + 1.0)
    return Batch("", ages, ages[:, None], ages, np.maximum(start + slope * ages, 0)[:, None], conditions=conditions)


def fitted(*batches):
    return Forecaster.fit(batches, 0, "titer", 0.0)


def test_a_short_batch_makes_no_jump_and_no_stall_where_it_ends():
    forecaster = fitted(line(12, start=30), line(18, start=1), line(20, start=2), line(20, start=3), line(30))
    for band in (forecaster.reference(), forecaster.forecast(5, 7, 0.5, rate=1)):
        np.testing.assert_allclose(np.diff(band.value) / np.diff(band.time_h), 1, rtol=0.01)
        assert np.abs(np.diff(band.upper)).max() < 0.4


def test_a_curve_passes_through_its_assays_and_follows_the_others_before_them():
    ages = np.array([5.1, 9.0, 20.0])
    late = replace(line(), assay_time_h=ages, assays=2 + ages[:, None])
    assert fitted(late, line()).curves_at(np.array([0.0, 9.0, 20.0]))[0] == pytest.approx([2, 11, 22])


def test_an_initial_value_starts_a_past_batchs_curve():
    late = replace(line(initial_titer=8.0), assay_time_h=np.array([10.0, 20.0]), assays=np.array([[2.0], [2.0]]))
    assert fitted(late).curves_at(np.array([0.0, 5.0, 10.0]))[0] == pytest.approx([8, 5, 2])


def test_the_present_rate_tells_batches_apart_that_have_the_same_value():
    forecaster = fitted(*(line(start=20 - 10 * slope, slope=slope) for slope in np.linspace(0, 2, 30)))
    stalled, fast = (forecaster.forecast(10, 20, 0.01, rate) for rate in (0, 2))
    assert stalled.value[0] == fast.value[0] == pytest.approx(20)
    assert (stalled.value[-1], fast.value[-1]) == pytest.approx((20, 40), abs=1.5)


def test_conditions_tell_batches_apart_before_they_differ():
    feeds = np.linspace(1, 3, 30)
    forecaster = fitted(*(line(slope=feed) for feed in feeds))
    weak, strong, mistyped = (forecaster.forecast(0, 0, 0.1, None, feeds[:, None] - feed) for feed in (1, 3, 3000))
    assert (weak.value[-1], strong.value[-1]) == pytest.approx((20, 60), abs=2.5)
    assert strong.upper[-1] - strong.lower[-1] < 10
    assert mistyped.value[-1] < 80


def test_a_substrate_that_all_batches_use_up_is_forecast_to_end_at_zero():
    band = fitted(*(line(start=start, slope=-1) for start in (6, 7, 8, 9))).forecast(2, 8, 1, rate=-0.5)
    assert band.lower.min() == 0
    assert band.value[-20:] == pytest.approx(0, abs=1e-3)


def test_the_scatter_of_traces_does_not_move_a_batch_that_has_much():
    def with_traces(trace):
        batch = line(start=10, slope=-2)
        return replace(batch, assays=batch.assays + trace * (batch.assay_time_h < 12)[:, None])

    assert fitted(*map(with_traces, (0.01, 0.02, 0.03))).forecast(9, 8, 0.5).value[-1] > 7


def test_a_batch_older_than_any_goes_on_at_its_fading_rate_and_is_uncertain():
    band = fitted(*(line(slope=slope) for slope in (0.9, 1, 1.1))).forecast(40, 30, 1, rate=0.5)
    assert (band.time_h[0], band.time_h[-1], band.value[0]) == pytest.approx((40, 42, 30))
    assert 30.7 < band.value[-1] < 31
    assert band.quality() == (Quality.UNCERTAIN, "no training batch has assays as late as 40 h")


def test_a_forecast_is_good_until_few_batches_reach_that_far_or_its_band_is_too_wide():
    few = fitted(line(16), line(16), line(24), line(24)).forecast(5, 5, 0.1)
    assert few.quality(17) == (Quality.GOOD, "")
    assert few.quality(19) == (Quality.UNCERTAIN, "only two training batches have assays as late as 18.05 h")
    wide = fitted(*(line(slope=slope) for slope in (0.1, 1, 2, 3))).forecast(0, 0, 0.1)
    assert wide.quality(2) == (Quality.GOOD, "")
    assert "too wide to act on" in wide.quality()[1]


def test_one_past_batch_gives_an_uncertain_forecast_with_a_band():
    band = fitted(line()).forecast(10, 11, 0.1, rate=1)
    assert band.lower[-1] < 19 < band.value[-1] == pytest.approx(21, abs=0.01)
    assert band.quality(10)[0] is Quality.UNCERTAIN


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("floor", [0.0, None])
def test_any_sparse_or_constant_assays_give_an_ordered_band_that_starts_at_the_estimate(floor):
    random = np.random.default_rng(0)

    def any_batch(size):
        frames = np.linspace(0, random.choice([0.5, 20, 20, 100]), 5)
        ages = np.sort(random.choice([-1, 0, 0, 3, 10, 20, 400.0], random.integers(1, 5)))
        return Batch("", frames, frames[:, None], ages, size * random.random((len(ages), 1)))

    for _ in range(150):
        size, count = random.choice([0, 1e-6, 1, 1e9]), random.integers(1, 5)
        forecaster = Forecaster.fit([any_batch(size) for _ in range(count)], 0, "titer", floor)
        value, half_width = size * random.choice([0, 0.5, 50], 2)
        offsets = random.integers(0, 2, (count, random.integers(0, 6))).astype(float)
        band = forecaster.forecast(random.choice([0, 5, 1e4]), value, half_width, size * random.normal(), offsets)
        assert band.value[0] == pytest.approx(value, abs=1e-6 * size)
        for each in (band, forecaster.reference()):
            assert ((each.lower <= each.value) & (each.value <= each.upper) & np.isfinite(each.upper)).all()
            assert floor is None or each.lower.min() >= 0
