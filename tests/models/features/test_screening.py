from dataclasses import replace

import numpy as np
import pytest

from softassay.simulator.faults import Fault
from softassay_models.data.estimates import Quality
from support import pensim_batches


@pytest.mark.parametrize(("tag", "drop"), [("aeration", 15), ("power", 15), ("feed", 30)])
def test_a_process_fault_is_named_within_two_hours(auto, tag, drop):
    (faulty,) = pensim_batches(1, seed=3, varied=False, faults=[Fault.parse(f"{tag}:step:-{drop}@200-400")])
    made = auto.predict(faulty)
    assert (made.quality[:200] == Quality.GOOD).mean() > 0.98
    assert tag in made.reason[202, 0]


def test_a_failed_probe_widens_the_interval_and_the_estimate_goes_on(auto, batch, alone):
    for stuck, reason in (
        (np.nan, "co2 has no value since 199.0 h"),
        (batch.values[199, 6], f"co2 is frozen at {batch.values[199, 6]:.4g} mmol/L since 199.0 h"),
    ):
        values = batch.values.copy()
        values[200:, 6] = stuck
        made = auto.predict(replace(batch, values=values))[300, 0]
        assert (made.quality, made.reason) == (Quality.UNCERTAIN, reason)
        assert made.upper - made.lower > alone.upper[300] - alone.lower[300]
        assert made.value == pytest.approx(alone.value[300], rel=0.05)


def test_tags_that_are_each_usual_but_not_together_are_flagged(auto, past):
    by_heat = sorted(past, key=lambda each: each.values[300, 9])
    values = by_heat[0].values.copy()
    values[:, 9] = by_heat[-1].values[:, 9]
    assert "does not agree with the other tags" in auto.predict(replace(by_heat[0], values=values)).reason[300, 0]


def test_a_late_join_a_gap_and_an_overdue_batch_are_said(auto, batch, alone):
    for frames in (np.r_[100:401], np.r_[:60, 100:401]):
        made = auto.predict(replace(batch, time_h=batch.time_h[frames], values=batch.values[frames]))[-1, 0]
        assert "readings are missing before 100.0 h" in made.reason
        assert made.value == pytest.approx(alone.value[-1], rel=0.1)
    assert "older than any" in auto.predict(replace(batch, time_h=1.5 * batch.time_h)).reason[-1, 0]
