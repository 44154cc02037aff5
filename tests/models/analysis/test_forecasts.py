from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.analysis.baselines import age_curve
from softassay_models.analysis.forecast_scores import LeftOutBatch, forecast_outcomes, scores_by_horizon
from softassay_models.analysis.forecasts import RecentEstimates, forecast_batch, forecast_from
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.training import train

AGES = np.arange(21.0)


def fed(feed, frames=None):
    """A batch whose titer rises from 10 h on, as fast as its feed is strong."""
    titer = 1 + feed * np.maximum(AGES - 10, 0)[:, None]
    return Batch(
        f"B{feed}", AGES[:frames], (3 * titer + AGES[:, None])[:frames], AGES, titer, conditions={"feed": feed}
    )


@pytest.fixture(scope="module")
def past():
    return [fed(feed) for feed in np.linspace(1, 2, 12).tolist()]


@pytest.fixture(scope="module")
def fed_model(past):
    return modelfile.loads(modelfile.dumps(train(past, [Variable("base")], [Variable("titer")], "kta-lssvr")))


def recent(values, ages=(0, 1, 2, 3, 4)):
    return RecentEstimates(np.array(ages, float), Estimates.good(np.array(values, float)))


def test_a_stored_model_forecasts_by_the_batchs_conditions(fed_model):
    ends = [forecast_batch(fed_model, fed(feed, frames=6))[0].value[-1] for feed in (1.2, 1.8)]
    assert ends == pytest.approx([13, 19], abs=1)


def test_a_jump_is_no_rate_and_a_rate_needs_estimates():
    assert recent([0, 1, 12, 13, 14]).rate == 1
    assert recent([2, 2, 2, 2, 8], ages=(0, 0, 0, 0, 12)).rate == 0.5
    assert recent([np.nan, np.nan, 2, 3, 4]).rate is None
    assert recent([3, 4], ages=(0, 1)).rate is None


def test_a_forecast_is_no_better_than_its_estimate(fed_model):
    start = recent([1] * 5)
    assert forecast_from(fed_model, 0, start, {"feed": 1.5}).quality() == (Quality.GOOD, "")
    start.estimates.lower_quality(np.array([4]), Quality.UNCERTAIN, "base is frozen")
    assert forecast_from(fed_model, 0, start, {"feed": 1.5}).quality(4) == (Quality.UNCERTAIN, "base is frozen")
    start.estimates.lower_quality(np.array([4]), Quality.BAD, "base is missing")
    bad = forecast_from(fed_model, 0, start, {"feed": 1.5})
    assert bad.quality() == (Quality.BAD, "base is frozen; base is missing")
    assert (len(bad.value), bad.reaches(5)) == (0, (None, None, None))


def test_forecasts_are_scored_by_horizon_beside_both_baselines(fed_model, past):
    left_out = [LeftOutBatch(fed(feed), fed_model, age_curve(past)) for feed in (1.1, 1.9)]
    scores = scores_by_horizon(forecast_outcomes(left_out, None), 0, 20)
    assert [(score.from_h, score.to_h) for score in scores] == [(0, 2), (2, 5), (5, 10)]
    assert all(score.rmse < min(score.age_curve_rmse, score.last_slope_rmse) for score in scores)
    # From the ages 1, 3, ... 19, 19 assays are at most 2 h ahead. The age curve errs by 0.4 for each hour after 10.
    assert scores[0].pairs == 2 * 19
    assert scores[0].age_curve_rmse == pytest.approx(0.4 * np.sqrt(np.sum(np.arange(11) ** 2) / 19), rel=1e-3)


def test_a_scored_forecast_knows_no_later_assay(fed_model, past):
    batch = fed(1.5)
    changed = replace(batch, assays=batch.assays + 3 * (AGES > 18)[:, None])
    first, second = (
        forecast_outcomes([LeftOutBatch(each, fed_model, age_curve(past))], 2.0) for each in (batch, changed)
    )
    assert {round(a.error - b.error, 9) for a, b in zip(first, second, strict=True)} == {0, 3}
