"""Calculated tags of a stored batch follow what changes in it afterwards."""

from contextlib import closing
from dataclasses import replace

import pytest

from enginerig import START, EngineRig, rows_of, trusted_plant
from softassay.batches import queries as batches
from softassay.batches.calculated_tags import calculated_tags
from softassay.common.times import HOUR
from softassay.config.loading import from_toml
from softassay.config.plant import Plant
from softassay.demo import FORMULAS
from softassay.formulas.catalog import Formulas
from softassay.simulator.site import conditions_toml, plant_toml
from softassay.trends.trend import trend_of
from softassay_models.data.estimates import Quality


def test_an_integral_follows_new_frames_and_a_corrected_start(tmp_path, past):
    with (trusted_plant(tmp_path) / "plant.toml").open("a") as file:
        file.write('[formulas]\nhours = { formula = "integral(temp / temp)", unit = "h" }\n')
    with closing(EngineRig(tmp_path)) as rig:

        def hours(**changes):
            def read(db):
                return calculated_tags(db, rig.home.plant, replace(batches.find(db, "A"), **changes))

            return rig.write(read).results.values[:, 0]

        rig.push(rows_of(past[0], range(6)))
        assert hours() == pytest.approx(rig.hours())
        rig.push(rows_of(past[0], range(6, 12)))
        assert hours() == pytest.approx(rig.hours())
        assert hours(started_at=START + 2 * HOUR) == pytest.approx([age - 2 for age in rig.hours()[2:]])
        assert hours(ended_at=START + 4 * HOUR + 1) == pytest.approx(rig.hours()[:5])


def test_a_backlog_replaces_the_bridge_over_a_gap(tmp_path, past):
    with (trusted_plant(tmp_path) / "plant.toml").open("a") as file:
        file.write('[formulas]\nfed = "total(feed)"\n')
    with closing(EngineRig(tmp_path)) as rig:

        def read(db, name):
            batch = batches.find(db, name)
            found = calculated_tags(db, rig.home.plant, batch)
            return trend_of(db, batch, 20, calculated=found).tags["fed"][1], found.results.statuses[-1, 0]

        rig.push(rows_of(past[0], range(90), "B"), "R2")
        rig.push(rows_of(past[0], [*range(20), *range(80, 90)]))
        in_order, _ = rig.write(lambda db: read(db, "B"))
        bridged, status = rig.write(lambda db: read(db, "A"))
        assert status == Quality.UNCERTAIN and bridged[-1] != pytest.approx(in_order[-1])
        rig.push(rows_of(past[0], range(20, 80)))
        filled, status = rig.write(lambda db: read(db, "A"))
        assert status == Quality.GOOD and filled == pytest.approx(in_order)


def test_the_demo_calculates_its_tags():
    plant = from_toml(Plant, "demo", f"{plant_toml('opc.tcp://127.0.0.1:4840')}{conditions_toml()}{FORMULAS}".encode())
    found = Formulas.of_vessel(plant, next(iter(plant.vessels))).available()
    assert [each.name for each in found] == list(plant.formulas) != []
