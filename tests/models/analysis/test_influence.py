import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from softassay_models.analysis.influence import contributions
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.training import train


def test_only_tags_that_ran_unusually_have_a_contribution(auto, batch):
    values = auto.pipeline.screen.curves.at(batch.time_h[:200])
    base = auto.card.input_names.index("base")
    values[:, base] *= 1.1
    moved = contributions(auto, replace(batch, time_h=batch.time_h[:200], values=values))[:, 0, 1]
    assert moved[base] > 0.01
    np.testing.assert_allclose(np.delete(moved, base), 0, atol=1e-9)


@pytest.mark.parametrize("first_frame", [0, 40])
def test_a_contribution_is_what_a_run_with_the_tag_replaced_shows(auto, batch, first_frame):
    auto = replace(auto, directions=None)  # Contributions are those to the regressions.
    short = replace(batch, time_h=batch.time_h[first_frame:150], values=batch.values[first_frame:150])
    moved, actual = contributions(auto, short)[:, 0], auto.predict(short).value[-1]
    for tag in (1, 5, 6):
        values = short.values.copy()
        values[:, tag] = auto.pipeline.screen.curves.at(short.time_h)[:, tag]
        np.testing.assert_allclose(
            moved[tag], actual - auto.predict(replace(short, values=values)).value[-1], atol=1e-9
        )


def test_memory_does_not_grow_with_the_square_of_the_tags():
    rng, age, tags = np.random.default_rng(0), np.arange(200.0), 400
    batches = [Batch(name, age, rng.normal(size=(200, tags)), age[::20], age[::20, None]) for name in "AB"]
    tracemalloc.start()
    try:
        model = train(batches, [Variable(f"tag{index}") for index in range(tags)], [Variable("titer")])
        assert contributions(model, batches[0]).shape == (tags, 1, 1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < tags * tags * len(age) * 8
