"""A live reason is in the plant's terms."""

import re
from contextlib import closing
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from enginerig import START, EngineRig, rows_of, trusted_plant
from softassay.live.clock_times import BatchClock
from softassay.simulator import pensim
from support import pensim_batches


@pytest.mark.parametrize(
    ("then_h", "now_h", "shown"),
    [(13 + 2 / 60, 22.9, "14:02"), (13 + 2 / 60, 23, "2024-03-01 14:02"), (30 * 24 + 12, 30 * 24 + 13, "14:00")],
)
def test_a_moment_is_in_the_plants_zone_and_has_a_date_on_another_day(then_h, now_h, shown):
    assert BatchClock(START, ZoneInfo("Europe/Berlin")).moment(then_h, now_h) == shown


def test_a_reason_is_in_the_plants_unit_and_time_and_survives_a_restart(tmp_path, model):
    (batch,) = pensim_batches(1, seed=3, varied=False)
    values = batch.values.copy()
    values[:, 0] *= 1000
    values[60:, 0] = 4000
    batch = replace(batch, values=values)
    with closing(EngineRig(trusted_plant(tmp_path, units=pensim.TAGS | {"aeration": "mL/h"}))) as plant:
        plant.deploy(model, "R1")
        plant.push(rows_of(batch, range(64)))
        before = plant.shown()[1]
        plant.restart()
        plant.push(rows_of(batch, range(64, 66)))
        for reason in (before, plant.shown()[1]):
            said = re.fullmatch(r"aeration (\d+) mL/h, usually (\d+) to (\d+), since 13:00", reason)
            value, low, high = map(int, said.groups())
            assert value == pytest.approx(4000, abs=100) and 6000 < low < 8600 < high < 11000
