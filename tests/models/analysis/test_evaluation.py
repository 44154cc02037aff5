import numpy as np
import pytest

from softassay_models.analysis.baselines import pls
from softassay_models.analysis.evaluation import score, split
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates, Quality

AGES = np.arange(10.0)


def batch(name, **conditions):
    return Batch(str(name), AGES, AGES[:, None], AGES, AGES[:, None] + conditions.get("dose", 0), conditions=conditions)


def left_out(groups):
    batches = [batch(index, **({} if group is None else {"group": group})) for index, group in enumerate(groups)]
    folds = [[[int(each.name) for each in part] for part in fold] for fold in split(batches)]
    assert all(sorted(past + tests) == list(range(len(groups))) for past, tests in folds)
    return [tests for _, tests in folds]


@pytest.mark.parametrize(
    ("groups", "folds"),
    [
        ([None] * 3, [[0], [1], [2]]),
        ([None] * 16, [[0, 5, 10, 15], [1, 6, 11], [2, 7, 12], [3, 8, 13], [4, 9, 14]]),
        (["b", "a", "b", "a"], [[0, 2], [1, 3]]),
        ([1.0, None, 1.0, None], [[0, 2], [1], [3]]),
        (["a"] * 3, [[0], [1], [2]]),
        (["a"] * 9 + ["b"] * 9, [list(range(9)), list(range(9, 18))]),
    ],
)
def test_each_group_is_left_out_as_a_whole(groups, folds):
    assert left_out(groups) == folds


def test_very_many_groups_share_five_folds_and_stay_whole():
    folds = left_out([f"day {index // 2}" for index in range(40)])
    assert len(folds) == 5
    assert folds[0] == [0, 1, 10, 11, 20, 21, 30, 31]


def test_pls_uses_the_conditions():
    estimator = pls([batch(dose, dose=float(dose)) for dose in (0, 1, 2, 5, 6)])
    np.testing.assert_allclose(estimator(batch("new", dose=4.0), AGES, None).value[:, 0], AGES + 4)


def test_scores_are_split_by_quality():
    estimates = Estimates.good(np.array([1.0, 2.0, 5.0, 9.0, 9.0]))
    assert score(np.ones(5), estimates).rmse_not_good is None
    estimates.lower_quality(np.array([2]), Quality.UNCERTAIN, "frozen")
    estimates.lower_quality(np.array([3]), Quality.BAD, "missing")
    scored = score(np.array([1.0, 1.0, 2.0, 4.0, np.nan]), estimates)
    assert (scored.not_good, scored.coverage_good) == (0.5, 0.5)
    assert (scored.rmse_good, scored.rmse_not_good) == pytest.approx((np.sqrt(1 / 2), np.sqrt(25 / 2)))
