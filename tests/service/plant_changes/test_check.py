"""What `softassay plant check` says of each kind of change, and that each cure it names works."""

import shlex
import shutil

import pytest

from changed_plants import IN_GRAMS, IN_MOLES, ChangedPlant
from softassay.common.errors import Conflict
from softassay.sensors import modes
from softassay.sensors import queries as sensors
from support import cli, pensim_batches

BATCH = pensim_batches(1, seed=9)[0]
CO2 = 'co2 = { unit = "mmol/L" }\n'


@pytest.fixture(scope="module")
def original(tmp_path_factory, model):
    plant = ChangedPlant(tmp_path_factory.mktemp("original"), BATCH)
    plant.deploy(model)
    plant.run(slice(20))
    plant.assay(10, 0.01)
    return plant.folder


@pytest.fixture
def plant(original, tmp_path):
    return ChangedPlant(shutil.copytree(original, tmp_path / "my home"), BATCH)


def commands_in(text, word=""):
    lines = [line for line in text.splitlines() if line.startswith("    softassay") and word in line]
    assert lines, text
    return [shlex.split(line)[1:] for line in lines]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('step = "1h"', 'step = "10s"', ""),
        ("sources.push]", "sources.push]\ntimeout = '1h'", ""),
        (IN_GRAMS, IN_MOLES, "carried over: penicillin is in mmol/L, and has 1 assay, 1 running sensor in g/L"),
        (CO2, 'co2 = { unit = "mol/L" }\n', "carried over: The unit of co2 on R1 changes from mmol/L to mol/L"),
        (CO2, 'co2 = { unit = "%" }\n', "warning: The estimates of sensor version 1 on R1 are bad"),
        (CO2, "", "warning: The estimates of sensor version 1 on R1 are bad"),
    ],
)
def test_a_change_that_hides_nothing_is_allowed(plant, old, new, said):
    plant.edit(old, new)
    checked = plant.command("plant", "check")
    assert checked.code == 0 and said in checked.out and bool(said) == bool(checked.out)


@pytest.mark.parametrize("cure", ["plant rename", "plant remove"])
@pytest.mark.parametrize(
    ("old", "new"), [("penicillin", "titer"), ("penicillin", "Penicillin"), ("R1", "F 1"), ("co2", "CO2 out")]
)
def test_a_changed_name_is_refused_until_either_cure_is_run(plant, old, new, cure):
    plant.edit(old, f'"{new}"')
    if old == "R1":
        plant.toml.write_text(plant.toml.read_text().split("[vessels.R2]")[0])
    checked = plant.command("plant", "check")
    assert checked.code == 1 and checked.out.startswith("refused: ")
    (command,) = commands_in(checked.out, cure)
    assert cli(*command).code == 0
    assert plant.command("plant", "check").code == 0
    with plant.writing() as (db, _):
        assert [each.mode for each in sensors.list_sensors(db)] == ["live" if "rename" in cure else "retired"]
    assert len(plant.pairs()) == 1


def test_a_unit_of_another_dimension_is_refused_until_the_old_data_is_set_aside(plant):
    plant.edit(IN_GRAMS, 'penicillin = { unit = "mmol/L" }')
    assert "give analytes.penicillin its molar_mass" in plant.command("plant", "check").out
    plant.edit('penicillin = { unit = "mmol/L" }', 'penicillin = { unit = "OD" }')
    for command in commands_in(plant.command("plant", "check").out):
        assert cli(*command).code == 0
    assert plant.command("plant", "check").code == 0
    (pair,) = plant.pairs()
    assert (pair.assay.analyte, pair.unit, pair.estimate.age_h) == ("penicillin_old", "g/L", 10)
    with plant.writing() as (db, config), pytest.raises(Conflict, match="no longer has such an analyte"):
        modes.preview(db, config, sensors.list_sensors(db)[0].id, "reinstate")


def test_a_limit_in_moles_keeps_needing_the_molar_mass(plant):
    plant.edit(IN_GRAMS, IN_MOLES)
    plant.limit(3)
    plant.edit(IN_MOLES, IN_GRAMS)
    assert "1 alarm limit in mmol/L. To convert them, give" in plant.command("plant", "check").out


def test_a_draft_is_checked_without_storing_any_of_it(plant, tmp_path):
    (draft := tmp_path / "draft.toml").write_text(plant.toml.read_text().replace("R1", "F1"))
    before = (plant.folder / "softassay.db").read_bytes()
    assert plant.command("plant", "check", draft).code == 1
    assert (plant.folder / "softassay.db").read_bytes() == before


def test_what_plant_toml_still_has_cannot_be_removed(plant):
    for kind, name in (("analyte", "penicillin"), ("vessel", "R1"), ("tag", "co2")):
        assert "take it out of the file first" in plant.command("plant", "remove", kind, name).err
        assert "nothing is stored" in plant.command("plant", "remove", kind, "typo").err


def test_a_renamed_server_is_told_where_its_certificate_is(plant):
    (plant.folder / "pki" / "trusted").mkdir(parents=True)
    (plant.folder / "pki" / "trusted" / "old.der").touch()
    plant.edit("[sources.push]", '[sources.dcs]\nkind = "opcua"\nurl = "opc.tcp://127.0.0.1:1"\n[sources.push]')
    assert plant.command("plant", "check").out.strip().endswith("dcs.der")
