from dataclasses import replace

import numpy as np

from softassay_models.analysis.baselines import pls
from support import pensim_batches


def with_reading(batch, value):
    values = batch.values.copy()
    values[batch.frame_at(batch.assay_time_h)[5], 2] = value
    return replace(batch, values=values)


def test_pls_takes_an_impossible_reading_as_missing_as_a_sensor_does():
    def estimates(value):
        first, *others, unseen = pensim_batches(6)
        return pls([with_reading(first, value), *others])(with_reading(unseen, value), unseen.assay_time_h, None).value

    np.testing.assert_allclose(estimates(-9999), estimates(np.nan))
