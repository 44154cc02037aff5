"""Conditions that a source gives, with the engine in this process. Estimates are held to `Model.predict`."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from conditioned import conditioned_model, conditioned_plant, past_batches
from enginerig import START, EngineRig, rows_of
from softassay.batches import editing
from softassay.batches import queries as batches
from softassay.batches.conditions import entry
from softassay.common.times import HOUR
from softassay.live.condition_signals import condition_channel
from softassay.live.condition_watch import ConditionWatch
from softassay.live.framing import Frame, Signal
from softassay.live.lifecycle import ID, LiveBatch
from softassay.preparation.stored_conditions import record_history
from softassay.sensors import conditions as sensor_conditions
from softassay.sensors import queries as sensors
from softassay.sources import push
from softassay.store import conditions
from softassay_models.data.batch import Batch
from support import cli


@pytest.fixture
def engine(tmp_path):
    settings = conditioned_plant(tmp_path / "home") / "plant.toml"
    settings.write_text(settings.read_text().replace("[vessels.R1]\n", '[vessels.R1]\nconditions_within = "100h"\n'))
    rig = EngineRig(tmp_path / "home")
    rig.deploy(conditioned_model(), "R1")
    yield rig
    rig.close()


def rows(engine, hours, name="A", start_h=0, recipe=None, **given):
    """The conditions are in the first row alone."""
    made = rows_of(past_batches()[1], hours, name, START + start_h * HOUR)
    made[0].signals.update(
        push.RowValues(engine.home.plant, "R1").split(given)[1] | push.batch_signals(None, None, recipe)
    )
    return made


def history(engine, name="A"):
    with engine.home.database.reading() as db:
        batch = batches.find(db, name)
        records = record_history(conditions.of_batch(db, batch.id), batch.started_at)
    return [(each.name, each.value, max(each.known_h, 0)) for each in records]


def assert_as_predicted(engine, name="A", ages=None):
    with engine.home.database.reading() as db:
        batch = batches.find(db, name)
        records = record_history(conditions.of_batch(db, batch.id), batch.started_at)
        log = sensor_conditions.binding_of(db, sensors.find(db, 1)).entries(records)
    frames = engine.frames()
    frames = frames[(frames.time >= batch.started_at) & (frames.time <= batch.last)]
    age_h = (frames.time - batch.started_at) / HOUR
    predicted = conditioned_model().predict(
        Batch("", age_h, frames.values, np.empty(0), np.empty(0), condition_log=log)
    )
    stored = {row.time: row.value for row in engine.table("estimates") if row.analyte == "penicillin"}
    compared = np.isin(age_h, age_h if ages is None else ages)
    live = np.array([stored[time] for time in frames.time.tolist()], float)
    np.testing.assert_allclose(live[compared], predicted.value[compared, 0], atol=1e-9)


def test_a_late_value_takes_effect_at_its_frame_and_one_for_the_next_batch_does_not(engine):
    engine.push(rows(engine, range(3), recipe="pen", initial_glucose=15_000) + rows(engine, range(3, 8), strain="B"))
    engine.restart()
    engine.push(rows(engine, range(8, 90)))
    # By now the first frames are no longer in memory, so this change waits for a rebuild.
    engine.push(rows(engine, range(90, 93), initial_glucose=16_000))
    engine.restart()
    engine.push(rows(engine, range(93, 105)) + rows(engine, range(105, 110), strain="A"))
    assert history(engine) == [
        ("strain", "A", 0),
        ("inducer", 0.5, 0),
        ("initial_glucose", 15_000, 0),
        ("strain", "B", 3),
        ("initial_glucose", 16_000, 92),
    ]
    assert_as_predicted(engine)


def test_what_was_pushed_for_one_batch_is_not_taken_for_the_next(engine):
    engine.push(rows(engine, range(5), strain="B", initial_glucose=15_000))
    engine.push(rows(engine, range(5), "B", start_h=5, strain="B"))
    assert history(engine, "B") == [("strain", "B", 0)]
    assert_as_predicted(engine, "B")


def test_a_value_that_keeps_changing_is_taken_only_a_few_times(engine):
    engine.push([row for hour in range(20) for row in rows(engine, [hour], initial_glucose=15_000 + hour)])
    assert [value for _, value, _ in history(engine)] == [15_000, 15_001, 15_002, 15_003, 15_004]
    assert_as_predicted(engine)


def test_an_edit_of_a_recipe_leaves_the_running_batch_as_it_is(engine):
    engine.push(rows(engine, range(5), recipe="pen"))
    engine.home.plant.recipes["pen"].conditions["strain"] = "B"
    engine.restart()
    engine.push(rows(engine, range(5, 10), recipe="pen") + rows(engine, range(3), "B", start_h=10, recipe="pen"))
    assert (history(engine)[0], history(engine, "B")[0]) == (("strain", "A", 0), ("strain", "B", 0))
    assert len(history(engine)) == 2


def test_a_backlog_is_estimated_with_the_conditions_known_at_its_frames(engine):
    def enter(name, **given):
        engine.change(lambda db: entry.enter(db, engine.home.plant, batches.find(db, name), given, "op", "checked"))

    engine.push(rows(engine, range(20), strain="A"))
    engine.push(rows(engine, range(40, 50)))
    enter("A", strain="B")
    engine.push(rows(engine, range(50, 55)))
    engine.push(rows(engine, range(20, 30)) + rows(engine, range(30, 40), initial_glucose=16_000))
    engine.push(rows(engine, range(55, 60)))
    assert history(engine) == [("strain", "A", 0), ("initial_glucose", 16_000, 30), ("strain", "B", 49)]
    assert_as_predicted(engine, ages=[*range(40), *range(54, 59)])

    # A whole batch from before the vessel's first frame, which a person has entered with its conditions.
    period = START - 50 * HOUR, START - 30 * HOUR
    engine.change(lambda db: editing.start(db, engine.home.plant, "old", "R1", "op", *period, None, {"strain": "B"}))
    engine.push(rows(engine, range(20), "old", start_h=-50))
    assert history(engine, "old") == [("strain", "B", 0)]
    assert_as_predicted(engine, "old")


def test_a_renamed_analyte_keeps_its_conditions(engine, tmp_path):
    engine.push(rows(engine, range(20), initial_glucose=16_000))
    engine.close()
    settings = engine.home.plant_file
    settings.write_text(settings.read_text().replace("glucose", "sugar"))
    assert cli("plant", "rename", "analyte", "glucose", "sugar", "--home", engine.home.folder).code == 0
    engine.__init__(engine.home.folder)
    engine.push(rows(engine, range(20, 30)))
    assert history(engine) == [("initial_sugar", 16_000, 0)]
    expected = conditioned_model().predict(replace(past_batches()[1], conditions={"initial_glucose": 16}))
    assert engine.estimates()[28].value == pytest.approx(expected.value[28, 0], abs=1e-9)


def test_a_value_that_comes_with_the_next_id_is_not_taken_for_the_batch_that_it_will_end():
    watch, batch = ConditionWatch(), LiveBatch("1", "A", "A", None, START, START)
    signals = {condition_channel("strain", None): Signal("B", START + HOUR), ID: Signal("next", START + HOUR)}
    assert watch.take_signals(batch, Frame(START + HOUR, [], b"", signals), 0) == []
    # The id has only flapped.
    (row,) = watch.take_signals(batch, Frame(START + 2 * HOUR, [], b"", signals | {ID: Signal("A", START)}), 0)
    assert (row.name, row.value) == ("strain", "B")


def test_a_backup_keeps_the_conditions_and_when_they_took_effect(engine, tmp_path):
    engine.push(rows(engine, range(3), strain="A") + rows(engine, range(3, 6), strain="B"))
    assert cli("backup", tmp_path / "backup.zip", "--home", engine.home.folder).code == 0
    assert cli("restore", tmp_path / "backup.zip", "--home", tmp_path / "restored").code == 0
    with closing(EngineRig(tmp_path / "restored")) as restored:
        assert history(restored) == [("strain", "A", 0), ("strain", "B", 3)]
