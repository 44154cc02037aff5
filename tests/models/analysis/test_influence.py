from dataclasses import replace

import numpy as np

from softassay_models.analysis.influence import contributions


def test_only_tags_that_ran_unusually_have_a_contribution(auto, batch):
    values = auto.pipeline.screen.curves.at(batch.time_h[:200])
    values[:, 2] *= 1.1
    moved = contributions(auto, replace(batch, time_h=batch.time_h[:200], values=values))[:, 0, 1]
    assert moved[2] > 0.01
    np.testing.assert_allclose(np.delete(moved, 2), 0, atol=1e-9)
