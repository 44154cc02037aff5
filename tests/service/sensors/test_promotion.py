"""What is live, and what a rollback goes back to, holds through an upgrade, a rename and a retraining."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

from changed_plants import ChangedPlant
from released_homes import RELEASES, copy_home
from softassay.sensors import deployment, modes, queries
from softassay.sensors.models import queries as models
from softassay_models import modelfile
from softassay_models.training import train
from support import ANALYTES, INPUTS, cli, connected


def live_analytes(home):
    with connected(home) as db:
        return [sensor.live_analytes for sensor in queries.list_sensors(db)]


def test_a_released_database_rolls_back_past_the_sensor_that_was_rejected(tmp_path):
    home = copy_home(RELEASES[0].with_name("9afca3e"), tmp_path / "home")
    # The release promoted sensor 2, then sensor 3, and rolled that back.
    with closing(sqlite3.connect(home / "softassay.db")) as db, db:
        columns = "vessel_id, model_id, mode, inputs, outputs, correction, created_at"
        db.execute(f"INSERT INTO sensors ({columns}) SELECT {columns} FROM sensors WHERE id = 2")
        db.execute("UPDATE sensors SET mode = CASE id WHEN 2 THEN 'live' ELSE 'shadow' END")
        for displaced, by in ((1, 2), (2, 3), (3, 2)):
            for sensor, details in ((displaced, {"displaced_by": by}), (by, {"displaced_by": None})):
                db.execute(
                    "INSERT INTO events (vessel_id, kind, subject, details, created_at, created_by) "
                    "VALUES (1, 'sensor', ?, ?, 0, 'test')",
                    (str(sensor), json.dumps(details)),
                )
    assert live_analytes(home) == [[], ["penicillin", "biomass"], []]
    with connected(home) as db:
        first, second, _ = queries.list_sensors(db)
    assert cli("model", "rollback", second.model, "--home", home).code == 0
    assert live_analytes(home) == [["penicillin", "biomass"], [], []]
    assert "nothing to go back to" in cli("model", "rollback", first.model, "--home", home).err


def test_two_live_versions_survive_a_rename_and_get_one_shadow(tmp_path, model, past):
    plant = ChangedPlant(tmp_path, past[0])
    titers = [replace(each, assays=each.assays[:, :1]) for each in past]
    second, third = (train(chosen, INPUTS, ANALYTES[:1], "kta-lssvr") for chosen in (titers[:2], titers[2:4]))
    plant.deploy(model)
    promoted = plant.deploy(second)
    with plant.writing() as (db, config):
        modes.act(db, config, promoted.id, "promote", "test")
    plant.edit("penicillin = ", "titer = ")
    assert plant.command("plant", "rename", "analyte", "penicillin", "titer").code == 0
    with plant.writing() as (db, config):
        retrained = models.add(db, "sensor", modelfile.dumps(third), "test")
        assert deployment.deploy_beside_live(db, config, retrained, "test") == "in shadow on R1"
    assert live_analytes(tmp_path) == [["biomass", "glucose"], ["titer"], []]
    assert plant.command("model", "rollback", "sensor").code == 0
    assert live_analytes(tmp_path) == [["titer", "biomass", "glucose"], [], []]
