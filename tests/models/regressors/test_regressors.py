import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from softassay_models.regressors import GRAKFCMDRVM, KTALSSVR, MLSSVR, RVM
from softassay_models.search import ChaosSwarm, Fireworks

TUNED = [KTALSSVR(ChaosSwarm(16)), MLSSVR(Fireworks(6)), GRAKFCMDRVM(clusters=(2,))]


@pytest.mark.parametrize("regressor", [*TUNED, RVM()], ids=lambda each: type(each).__name__)
def test_scikit_learn_s_estimator_checks(regressor):
    results = check_estimator(regressor, on_skip=None, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


@pytest.mark.parametrize("regressor", TUNED, ids=lambda each: type(each).__name__)
def test_groups_reach_the_regressor_through_a_pipeline(regressor, past):
    X = np.vstack([batch.values[batch.frame_at(batch.assay_time_h)] for batch in past])
    y = np.concatenate([batch.assays[:, 1] for batch in past])
    groups = np.concatenate([np.full(len(batch.assays), batch.name) for batch in past])
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), regressor.set_fit_request(groups=True))
        assert cross_validate(pipeline, X, y, cv=GroupKFold(2), params={"groups": groups})["test_score"].min() > 0.9


def test_many_rows_change_to_the_low_rank_solver():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (6000, 2))
    y = np.sin(X).sum(axis=1)
    fitted = KTALSSVR(ChaosSwarm(24)).fit(X, y + rng.normal(0, 0.1, 6000))
    assert len(fitted.predictor_.centres) <= 1000
    assert np.abs(fitted.predict(X) - y).mean() < 0.02
