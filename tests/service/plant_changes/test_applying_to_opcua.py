"""Applying plant.toml to two instances, each with its own copy, beside a vessel on a real OPC UA server."""

import shutil

import numpy as np

from plantrig import NODE, WRITE
from softassay.plant_changes import applying
from support import Databases, cli, metrics_of, wait_for

F2 = f"""[vessels.F2]
source = "dcs"
tags.a = {{ node = "{NODE}F1.a" }}
tags.own = {{ node = "{NODE}F2.one" }}
"""
PUSHED = '[sources.push]\nkind = "push"\n[vessels.F2]\nsource = "push"\ntags = { a = {}, own = {} }\n'


def test_every_instance_changes_and_a_vessel_on_the_same_source_loses_no_frame(on_postgres, rig, serve, monkeypatch):
    plant = rig(vessel=WRITE, source="write_back = true")
    plant.peer("add", "F2.one", "Double", 1)
    plant.peer("add", "F2.two", "Double", 2)
    other_home = shutil.copytree(plant.home, plant.home.with_name("other"))
    Databases.urls[other_home] = Databases.urls[plant.home]
    owner = plant.start("--shared")
    plant.flows()
    standby = serve(other_home, "serve", "--shared")
    original = (plant.home / "plant.toml").read_text()

    def apply(text, homes=(plant.home, other_home)):
        for home in homes:
            (home / "plant.toml").write_text(text)
        return cli("plant", "apply", "--home", plant.home)

    def f2_values():
        tags = standby.get("/sources/dcs/tags")["items"]
        return {each["tag"]: each["value"] for each in tags if each["vessel"] == "F2"}

    with monkeypatch.context() as patch:
        patch.setattr(applying, "MAX_WAIT_S", 0)
        refused = apply(original + F2, homes=[plant.home])
        assert f"(process {standby.process.pid}) differs" in refused.err and "Nothing was applied" in refused.err
        assert not owner.get("/audit", action="plant.toml applied")["items"]
    plant.peer("writes")
    monitored = plant.peer("state")

    assert "to 2 running instances" in apply(original + F2).err
    wait_for(lambda: f2_values().get("own") == 1 and (f2_values()["a"] or 0) // 10 == 1)
    assert "interrupted: F2." in apply(original + F2.replace("F2.one", "F2.two")).out
    wait_for(lambda: f2_values().get("own") == 2)

    # F2 goes to a new source, which the other instance takes up.
    assert apply(original + PUSHED).code == 0
    wait_for(lambda: metrics_of(standby).get(("softassay_source_owned", "push")))
    assert apply(original).code == 0
    assert [each["name"] for each in standby.get("/vessels")["items"]] == ["F1"]
    wait_for(lambda: plant.peer("state") == monitored)

    frames = plant.frames()
    np.testing.assert_allclose(np.diff([frame["time_h"] for frame in frames]) * 3600, 0.5, atol=0.01)
    assert all(None not in frame["values"].values() for frame in frames[2:])
    assert not owner.get("/batches/B1/trend")["gaps"]
    qualities = [each["value"] for each in plant.peer("writes") if each["node"] == "Out.quality"]
    assert qualities and 0 not in qualities
    for service in (owner, standby):
        assert "Traceback" not in service.log.read_text() and "failure" not in service.log.read_text()
