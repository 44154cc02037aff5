"""A lab result replays only the hours since its sample, and gives what a whole replay would."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from enginerig import EngineRig, rows_of, trusted_plant
from softassay.common.times import HOUR
from softassay.live.sensor import SensorRun
from softassay.live.waypoints import SPACING_FACTOR, Waypoint, extended
from softassay.sensors import modes
from softassay_models.data.ledger import Addition, Assay, Ledger, condition_entries
from support import Running, assert_live_equals_predict, pensim_batches, push_plant, pushed_rows, wait_for


def test_waypoints_are_few_and_one_lies_shortly_before_any_time():
    waypoints = ()
    for time in range(1, 1441):
        waypoints = extended(waypoints, Waypoint(time, b"", Ledger()))
    times = [each.time for each in waypoints]
    assert len(times) <= 14 and times[-1] == 1440
    assert all(later - earlier <= max(SPACING_FACTOR * (1440 - later), 1) for earlier, later in pairwise(times))


def sampled(*ages):
    return [Assay(time_h=age, analyte=0, value=1) for age in ages]


@pytest.mark.parametrize(
    ("then", "now", "holds"),
    [
        (Ledger(sampled(20)), Ledger(sampled(20, 101)), True),
        (Ledger(sampled(20)), Ledger(sampled(20, 20)), True),
        (Ledger(sampled(20)), Ledger(sampled(20, 99)), False),
        (Ledger(), Ledger(sampled(101)), False),
        (Ledger(), Ledger(sampled(120)), True),
        (Ledger(), Ledger(additions=[Addition(time_h=5, share=0.1, concentrations=(0, 0, 1))]), True),
        (Ledger(), Ledger(conditions=condition_entries({"strain": "A"})), False),
    ],
)
def test_a_waypoint_holds_unless_it_has_missed_a_sample_or_a_condition(model, then, now, holds):
    assert Waypoint(100 * HOUR, b"", then).holds_for(now, model, 0) == holds


def test_results_and_additions_in_any_order_give_the_estimates_of_predict(tmp_path, auto):
    batch = pensim_batches(1, seed=31, step_h=0.1, hours=120)[0]
    service = Running(push_plant(tmp_path / "home", step="6min"))
    try:
        service.deploy(auto, "R1")
        for part, frames in enumerate(np.array_split(np.arange(len(batch.time_h)), 10)):
            service.post("/vessels/R1/readings", {"rows": pushed_rows(batch, slice(frames[0], frames[-1] + 1))})
            now_h = batch.time_h[frames[-1]]
            wait_for(lambda now_h=now_h: service.age("R1") > now_h - 0.25)
            if part in (3, 4, 6, 7):
                time_h = round(now_h - {3: 1, 4: 30, 6: 0.3, 7: 12}[part], 1)
                value = np.interp(time_h, batch.assay_time_h, batch.assays[:, 1])
                service.post("/assays", {"batch": "live", "time_h": time_h, "analyte": "biomass", "value": value})
            if part == 5:
                service.post("/batches/live/additions", {"time_h": 20, "volume": 5, "broth_volume": 100})
        for name in ("assays", "additions"):
            (tmp_path / f"{name}.csv").write_bytes(service.csv(f"/batches/live/{name}"))
        ledger = "--assays", tmp_path / "assays.csv", "--additions", tmp_path / "additions.csv", "--lab-delay", "0h"
        stored = assert_live_equals_predict(service, "live", auto, tmp_path, *ledger)
        assert (stored["value"] != stored["uncorrected"]).any()
    finally:
        service.kill()


def test_a_change_of_sensors_replays_the_batch_only_for_a_new_one(tmp_path, model, past, monkeypatch):
    with closing(EngineRig(trusted_plant(tmp_path))) as plant:
        plant.deploy(model, "R1")
        plant.push(rows_of(past[0], range(150)))
        replayed, take = {1: 0, 2: 0}, SensorRun.take

        def counting(run, frames, *more):
            replayed[run.sensor.id] += len(frames)
            return take(run, frames, *more)

        with monkeypatch.context() as patch:
            patch.setattr(SensorRun, "take", counting)
            plant.deploy(model, "R1", name="other")
            plant.change(lambda db: modes.act(db, plant.home.plant, 2, "promote", "test"))
        assert replayed == {1: 0, 2: 149}
        plant.push(rows_of(past[0], range(150, 155)))
        made = [[row.value for row in plant.table("estimates") if row.sensor_id == key][-15:] for key in (1, 2)]
        expected = model.predict(past[0]).value[149:154]
        np.testing.assert_allclose(np.sort(np.reshape(made, (2, 5, 3))), [np.sort(expected)] * 2, atol=1e-9)
