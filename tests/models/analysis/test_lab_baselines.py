from dataclasses import replace

import numpy as np
import pytest

from softassay_models.analysis.baselines import age_curve
from softassay_models.analysis.lab_baselines import BIAS_UPDATES, LAST_ASSAY, corrected_by_lab, with_additions
from softassay_models.data.batch import Batch
from softassay_models.data.ledger import Addition

AGES = np.arange(0.0, 100, 10)


def line(offset, slope=1.0):
    return Batch(f"{offset} {slope}", AGES, np.zeros((10, 1)), AGES, (offset + slope * AGES)[:, None])


def test_an_offset_is_taken_out_once_the_first_assay_is_known():
    estimator = corrected_by_lab(age_curve, BIAS_UPDATES, 15)([line(offset) for offset in (0, 2, 4)])
    assert estimator(line(9), AGES, 15).value[:, 0] == pytest.approx(AGES + np.where(AGES < 15, 2, 9))


def test_the_last_assay_is_carried_on_by_its_slope_where_past_batches_favour_that():
    estimator = corrected_by_lab(age_curve, LAST_ASSAY, 4)([line(1, slope) for slope in (1, 2, 3)])
    assert estimator(line(1, 5), AGES, 4).value[2:, 0] == pytest.approx(1 + 5 * AGES[2:])


@pytest.mark.parametrize("updates", [BIAS_UPDATES, LAST_ASSAY])
@pytest.mark.parametrize("delay_h", [0, 4])
def test_no_assay_affects_the_estimate_that_it_judges(updates, delay_h):
    estimator, batch = corrected_by_lab(age_curve, updates, delay_h)([line(0), line(2), line(4)]), line(9)
    later_changed = replace(batch, assays=np.where(AGES[:, None] >= 50, 500, batch.assays))
    before, after = (estimator(each, AGES, delay_h).value[:, 0] for each in (batch, later_changed))
    assert (before[:6] == after[:6]).all() and before[6] != after[6]


def test_a_baseline_mixes_in_a_batch_s_additions():
    bolus = Addition(time_h=45, share=0.1, concentrations=(500.0,))
    estimator = with_additions(age_curve)([line(10, 0), line(10, 0)])
    assert estimator(replace(line(10, 0), additions=[bolus]), AGES, None).value[4:6, 0] == pytest.approx([10, 59])
