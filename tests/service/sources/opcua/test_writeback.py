"""Write-back and commissioning, against node-opcua."""

import signal
import tomllib

import numpy as np
import pytest

from plantrig import NODE, WRITE, small_model
from softassay.config.loading import load_plant
from support import cli, wait_for


def values(writes, node):
    return [each["value"] for each in writes if each["node"] == f"Out.{node}"]


def test_only_live_good_fresh_estimates_are_written_and_only_when_switched_on(rig):
    plant = rig(peer={"history": [], "limit": 2}, vessel=WRITE)
    service = plant.start()
    service.deploy(small_model(scale=100), "F1", name="shadow")
    plant.flows()
    plant.passes(3)
    assert service.stop() == 0 and plant.peer("writes") == []

    plant.configure(vessel=WRITE, source="write_back = true")
    service = plant.start()
    plant.flows()
    plant.passes(6)
    plant.cable.cut = True
    wait_for(lambda: plant.now()["problem"])
    plant.cable.cut = False
    plant.flows()
    plant.passes(4)
    writes, stored = plant.peer("writes"), service.get("/batches/B1/estimates")["items"]
    kinds = {"Out.value": "Float", "Out.lower": "Double", "Out.quality": "Int16", "Out.beat": "UInt16"}
    assert {(each["node"], each["type"], each["stamped"]) for each in writes} == {
        (*each, False) for each in kinds.items()
    }
    assert len(set(values(writes, "beat"))) > 2 and values(writes, "quality")[0] == 0
    assert any(each["filled"] for each in stored)
    live = {each["lower"]: each for each in stored if not each["filled"]}
    assert len(values(writes, "lower")) > 5 and set(values(writes, "lower")) <= live.keys()
    np.testing.assert_allclose(
        values(writes, "value")[:5], [live[each]["value"] for each in values(writes, "lower")[:5]], 1e-6
    )

    (sensor, _), _ = service.get("/sensors")["items"], plant.peer("writes")
    service.http.patch(f"/sensors/{sensor['id']}", json={"mode": "shadow"})
    wait_for(lambda: 0 in values(plant.peer("writes"), "quality"))
    plant.passes(4)
    writes = plant.peer("writes")
    assert values(writes, "value") == [] and set(values(writes, "quality")) == {0}
    service.http.patch(f"/sensors/{sensor['id']}", json={"mode": "live"})
    wait_for(lambda: values(plant.peer("writes"), "value"))
    assert service.stop(signal.SIGTERM) == 0 and values(plant.peer("writes"), "quality")[-1] == 0


def test_a_target_that_cannot_be_written_is_named_and_its_quality_stays_bad(rig):
    plant = rig(vessel=WRITE.replace("Out.lower", "Out.locked"), source="write_back = true")
    plant.peer("add", "Out.locked", "Double", 0)
    plant.start()
    plant.flows()
    plant.passes(4)
    writes = plant.peer("writes")
    assert values(writes, "value") == [] and set(values(writes, "quality")) == {0}
    assert plant.tags()[f"{NODE}Out.locked"]["problem"] == "cannot write: this user may not write to it"


def test_browse_prints_a_plant_that_check_accepts_and_check_names_each_mistake(rig):
    plant = rig()
    plant.peer("add", 'Skid "7".time', "Double", 1)
    lines = cli("opcua", "browse", "dcs", "--home", plant.home).out
    assert tomllib.loads(lines)["vessels"]["F1"]["tags"]["a"] == {"node": f"{NODE}F1.a", "unit": "°C"}
    assert f"# batch_2 = {{ node = \"{NODE}F1.batch\" }}  is not a number: 'B1'" in lines
    toml = plant.home / "plant.toml"
    toml.write_text(toml.read_text().partition("[vessels.F1]")[0] + lines)
    assert "Skid_7" in load_plant(toml).vessels and plant.check().code == 0
    assert "no such node" in cli("opcua", "browse", "dcs", f"{NODE}F9", "--home", plant.home).err

    plant.peer("add", "Out.whole", "Int16", 0, {"writable": True})
    tags = f'gone.node = "{NODE}F1.gone"\nfar.node = "nsu=urn:none;i=1"\nid.node = "{NODE}F1.batch"'
    plant.configure(tags=tags, vessel=WRITE.replace("Out.value", "Out.whole"))
    checked = plant.check()
    assert checked.code == 1 and "4 of 13 are wrong" in checked.err
    for words in (
        "has no such node",
        "no namespace urn:none",
        "'B1' is not a finite number",
        "Int16 cannot hold a number",
    ):
        assert words in checked.out
    assert plant.peer("writes") == []


TEMPLATE = """[analytes]
titer = { unit = "g/L" }
[sources.dcs]
kind = "opcua"
url = "opc.tcp://127.0.0.1:1"
[templates.fermenter]
vessels = VESSELS
source = "dcs"
tags.temp = { node = "ns=2;s={vessel}.TT", unit = "degC" }
tags.ph = { node = "ns=2;s={vessel}.AT" }
""".replace("VESSELS", str([f"F{number}" for number in range(1, 21)]))


def test_one_template_makes_twenty_vessels_and_each_may_differ(tmp_path):
    own = '[vessels]\nF2.tags = { temp.unit = "K", ph = false }\nPilot = { template = "fermenter", fill.vessel = "P" }'
    (toml := tmp_path / "plant.toml").write_text(TEMPLATE + own)
    vessels = load_plant(toml).vessels
    assert len(vessels) == 21 and vessels["F20"].read_nodes == ["ns=2;s=F20.TT", "ns=2;s=F20.AT"]
    assert (vessels["F2"].read_nodes, vessels["F2"].tags["temp"].unit) == (["ns=2;s=F2.TT"], "K")
    assert vessels["Pilot"].read_nodes[0] == "ns=2;s=P.TT"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('tags.do.node = "ns=2;s={unit}.DO"', "vessels.F1: its template needs {unit}"),
        ('heartbeat = "i=1"\nwrite.titer = { value = "i=2", quality = "i=3" }', "is also written for F1"),
        (
            'heartbeat = "s={vessel}"\nwrite.titer = { value = "ns=2;s={vessel}.TT", quality = "i=3" }',
            "also read",
        ),
        ('write.titer = { value = "s=v{vessel}", quality = "s=q{vessel}" }', "write and heartbeat go together"),
    ],
)
def test_a_template_that_would_write_to_the_wrong_place_is_refused(tmp_path, more, message):
    (tmp_path / "plant.toml").write_text(TEMPLATE + more)
    assert message in cli("opcua", "check", "--home", tmp_path).err
