"""`softassay plant rename`, on each kind of database."""

import json

import pytest
from sqlalchemy import select

from changed_plants import ChangedPlant
from softassay.alarms.limits.queries import list_limits
from softassay.audit.queries import Filters, search_entries
from softassay.live.rebuild import resume
from softassay.sensors.catalog import StoredSensors
from softassay.simulator import pensim
from softassay.store.tables import metadata
from support import pensim_batches

BATCH = pensim_batches(1, seed=9)[0]
RENAMES = [("analyte", "penicillin", "titer"), ("vessel", "R1", "F1"), ("tag", "co2", "carbon_dioxide")]

pytestmark = pytest.mark.usefixtures("backend")


def half_run(folder, model):
    plant = ChangedPlant(folder, BATCH)
    plant.deploy(model)
    plant.run(slice(90))
    plant.assay(80, 0.4)
    plant.addition(82, 1, penicillin=5)
    plant.limit(2)
    return plant


def contents(plant):
    """All rows but those of the audit trail, those that are made again, and layouts that no frame has."""
    with plant.home() as home, home.stored_database.reading() as db:
        tables = [
            each for each in metadata.sorted_tables if each.name not in ("audit", "checkpoints", "tiles", "layouts")
        ]
        rows = {
            each.name: [row._asdict() for row in db.execute(select(each).order_by(*each.primary_key))]
            for each in tables
        }
    for vessel in rows["vessels"]:
        vessel["memory"] = json.loads(vessel["memory"] or "null")
    return rows


@pytest.fixture(scope="module")
def plant(tmp_path_factory, backend, model):
    return half_run(tmp_path_factory.mktemp("renaming") / "home", model)


def test_the_batch_goes_on_as_if_nothing_had_been_renamed(tmp_path, model):
    same, renamed = half_run(tmp_path / "same", model), half_run(tmp_path / "renamed", model)
    for _, old, new in RENAMES:
        renamed.edit(old, new)
    # Opening the home adds an empty row for F1.
    assert renamed.command("model", "list").code == 0
    for rename in RENAMES:
        assert renamed.command("plant", "rename", *rename, "--reason", "new names").code == 0
    assert renamed.command("plant", "check").out == ""

    with renamed.writing() as (db, config):
        vessel = resume(db, config, "F1", StoredSensors())
    held = vessel.framer.held[vessel.layout.names.index("carbon_dioxide")]
    assert held.value == BATCH.values[88, list(pensim.TAGS).index("co2")]

    same.assay(85, 0.5)
    renamed.assay(85, 0.5, "titer")
    names = ["carbon_dioxide" if name == "co2" else name for name in pensim.TAGS]
    assert renamed.run(slice(90, 95), "F1", names)["titer"][2:] == same.run(slice(90, 95))["penicillin"][2:]
    assert [pair.estimate.value for pair in renamed.pairs()] == [pair.estimate.value for pair in same.pairs()]
    with renamed.writing() as (db, _):
        assert list(list_limits(db)) == [("F1", "titer")]
        assert [each.subject for each in search_entries(db, Filters(search="renamed names"), None, 9)] == [
            "carbon_dioxide",
            "F1",
            "titer",
        ]


@pytest.mark.parametrize(("kind", "old", "new"), RENAMES)
def test_renaming_back_undoes_it(plant, kind, old, new):
    before = contents(plant)
    assert plant.command("plant", "rename", kind, old, new).code == 0
    assert contents(plant) != before
    assert "nothing is stored" in plant.command("plant", "rename", kind, old, new).err
    assert plant.command("plant", "rename", kind, new, old).code == 0
    assert contents(plant) == before


def test_a_rename_that_is_refused_changes_nothing(plant, model):
    plant.deploy(model, "R2")
    before = contents(plant)
    for words, cause in (
        (["analyte", "penicillin", "Biomass"], "data of its own"),
        (["vessel", "R1", "R2"], "data of its own"),
        (["tag", "co2", "volume"], "data of its own"),
        (["tag", "co2", "time"], "cannot have 'time'"),
        (["vessel", "R1", "a/b"], "cannot have 'a/b'"),
        (["tag", "co2", "x", "--vessel", "R9"], "nothing is stored for the vessel"),
    ):
        assert cause in plant.command("plant", "rename", *words).err
    assert contents(plant) == before
    assert "to x on R2." in plant.command("plant", "rename", "tag", "co2", "x", "--vessel", "R2").err
    assert contents(plant)["frames"] == before["frames"]
    assert "to co2 on R2." in plant.command("plant", "rename", "tag", "x", "co2").err


def test_a_rename_is_refused_while_a_service_runs(plant, serve, backend):
    # A shared instance holds no lock on the folder, like one on another machine.
    serve(plant.folder, "serve", *(["--shared"] if backend == "postgresql" else []))
    refused = plant.command("plant", "rename", "vessel", "R1", "F1")
    assert refused.code == 1 and "running" in refused.err
