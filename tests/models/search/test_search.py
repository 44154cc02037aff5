import numpy as np
import pytest

from softassay_models import progress
from softassay_models.search import ChaosSwarm, Fireworks, Grid

SEARCHES = [ChaosSwarm(2000), Fireworks(2000), Fireworks(2000, revival=False)]
# Shifted, so that a pull towards the origin or the centre gains nothing.
FUNCTIONS = {
    "sphere": (lambda x: np.sum((x - 1.3) ** 2), 1e-3),
    "rosenbrock": (lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2, 0.1),
    "rastrigin": (lambda x: np.sum((x - 1.3) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - 1.3))), 1.0),
}


@pytest.mark.parametrize("search", SEARCHES, ids=repr)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_standard_functions_are_minimised(search, name):
    function, bar = FUNCTIONS[name]
    assert np.median([search.minimize(function, [-5, -5], [5, 5], seed).scores[0] for seed in range(5)]) < bar


@pytest.mark.parametrize("search", [ChaosSwarm(81), Fireworks(81), Grid(81)], ids=repr)
def test_a_search_keeps_to_its_budget_and_box_past_points_without_a_value(search):
    def objective(x):
        return np.inf if x[0] < 0.5 else x.sum()

    shares = []
    with progress.watching(shares.append):
        trials = search.minimize(objective, [0, 2], [1, 3], seed=1)
    assert len(trials.points) == len(shares) == 81
    assert ((trials.points >= [0, 2]) & (trials.points <= [1, 3])).all()
    assert trials.scores[0] < 2.7
    np.testing.assert_array_equal(trials.points, search.minimize(objective, [0, 2], [1, 3], seed=1).points)


def test_the_revival_round_changes_the_course():
    with_it, without = (Fireworks(200, revival).minimize(np.sum, [0, 0], [1, 1]) for revival in (True, False))
    assert not np.array_equal(with_it.points, without.points)
