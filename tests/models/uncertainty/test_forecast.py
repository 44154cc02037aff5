import numpy as np
import pytest

from softassay_models.data.arrays import rmse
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
    assert ethanol.forecast(10, 4, 0.1).reaches(1)[1] == pytest.approx(17.5)
