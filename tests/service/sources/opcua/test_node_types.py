"""Texts, arrays, nested variables and abstract types, against node-opcua."""

import asyncio
import tomllib
from datetime import datetime

import pytest
from asyncua import ua

from issuing import issue
from plantrig import NODE, VariedServers, trust
from softassay.config.loading import load_plant
from softassay.config.node_ids import NodeAddress
from softassay.sources.opcua.session import connect
from softassay.sources.opcua.statuses import status_name
from softassay.sources.opcua.targets import find_targets
from softassay.sources.opcua.values import number
from support import cli, new_home, wait_for

VESSEL = f"""[vessels.F1]
source = "dcs"
batch.id = "element=1;{NODE}ids"
batch.inoculated = {{ node = "{NODE}phase", equals = "Growth" }}
batch.harvested = {{ node = "{NODE}stage", above = 5 }}
conditions.strain.node = "{NODE}strain"
conditions.stage.node = "{NODE}stage"
conditions.start_volume.node = "element=1;{NODE}setup"
tags.written.node = "{NODE}written"
tags.lower.node = "element=0;{NODE}zones"
tags.upper.node = "element=1;{NODE}zones"
tags.beyond.node = "element=2;{NODE}zones"
"""


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    servers = VariedServers()
    try:
        yield servers.listen(issue("dcs"), folder)
    finally:
        servers.kill()


@pytest.fixture
def home_with(tmp_path, port):
    def configure(vessel):
        home = new_home(tmp_path / "home")
        source = f'[sources.dcs]\nkind = "opcua"\nurl = "opc.tcp://127.0.0.1:{port}"\ngrace = "500ms"'
        (home / "plant.toml").write_text(f'step = "1s"\nanalytes.titer.unit = "g/L"\n{source}\n{vessel}')
        trust(home, cli("opcua", "check", "--home", home).err)
        return home

    return configure


def test_texts_and_elements_give_tags_signals_and_conditions_live_and_from_history(home_with, serve):
    service = serve(home_with(VESSEL), "serve")
    wait_for(lambda: service.get("/batches")["items"])

    def frames():
        return service.get("/batches/B1/frames", limit=1000)["items"]

    wait_for(lambda: sum(not frame["filled"] for frame in frames()) >= 2)
    assert sum(frame["filled"] for frame in frames()) >= 15
    for frame in frames()[1:]:
        # Each value carries the seconds at which it was set.
        seconds = datetime.fromisoformat(frame["time"]).timestamp()
        for tag, tens in {"written": 10, "lower": 20, "upper": 30}.items():
            assert frame["values"][tag] // 1 == tens
            assert abs((seconds - (frame["values"][tag] - tens) * 100 + 30) % 60 - 30) < 5
        assert frame["values"]["beyond"] is None
    wait_for(lambda: service.get("/batches/B1")["conditions"] == {"strain": "K12", "stage": 3, "start_volume": 7.5})
    problems = {each["tag"]: each["problem"] for each in service.get("/sources/dcs/tags")["items"] if each["problem"]}
    assert problems == {"beyond": "its array has 2 elements, counted from 0, so there is no element 2"}


def test_browse_shows_variables_under_variables_elements_and_the_name_of_a_flagged_status(home_with):
    home = home_with("")
    lines = cli("opcua", "browse", "dcs", "--home", home).out
    tags = tomllib.loads(lines)["vessels"]["F1"]["tags"]
    assert tags["Loop_PV"] == {"node": f"{NODE}Loop.PV", "unit": "°C"}
    assert tags["zones_1"] == {"node": f"element=1;{NODE}zones"} and "written" in tags
    assert "'Growth'" in lines and "BadSensorFailure" in lines and "EURange" not in lines
    assert "Loop.PV" not in cli("opcua", "browse", "dcs", f"{NODE}F1", "--depth", 1, "--home", home).out


def test_check_approves_only_targets_that_take_what_is_written(home_with):
    home = home_with(f"""[vessels.F1]
source = "dcs"
tags.probe.node = "{NODE}probe"
heartbeat = "{NODE}UInteger"
write.titer = {{ value = "{NODE}Number", lower = "{NODE}anyRank", quality = "{NODE}Integer" }}
""")
    checked = cli("opcua", "check", "--home", home)
    assert "2 of 5 are wrong" in checked.err
    assert "it is an array" in checked.out and "its status is BadSensorFailure" in checked.out
    plant = load_plant(home / "plant.toml")

    async def write():
        async with connect("dcs", plant.sources["dcs"], home / "pki") as session:
            targets, _ = await find_targets(session, plant, "dcs")
            beat, quality, value = (targets[NODE + name] for name in ("UInteger", "Integer", "Number"))
            for target, variant in (
                (beat, beat.heartbeat(7)),
                (quality, quality.quality(0)),
                (value, value.number(1.5)),
            ):
                await session.client.get_node(target.node).write_attribute(ua.AttributeIds.Value, ua.DataValue(variant))
            return [each.to_python() for each in await session.read([beat.node, quality.node, value.node])]

    assert asyncio.run(write()) == [7, 192, 1.5]
    toml = home / "plant.toml"
    toml.write_text(toml.read_text().replace(f'lower = "{NODE}anyRank"', f'lower = "element=0;{NODE}anyRank"'))
    assert "an element of an array, which cannot be written" in cli("opcua", "check", "--home", home).err


def test_only_a_plain_numeral_is_a_number():
    assert [number(each) for each in ("7.25", " -1e-3\0\0", "+.5", "3.")] == [7.25, -0.001, 0.5, 3]
    for each in ("", "7,25", "1_000", "7.25 pH", "nan", "1e999", "1 2"):
        with pytest.raises(ValueError, match="not a finite number"):
            number(each)


def test_brackets_belong_to_the_identifier():
    assert NodeAddress.parse('ns=3;s="DB"."zones"[2]') == NodeAddress(3, 's="DB"."zones"[2]')


def test_a_status_keeps_its_name_whatever_its_flags():
    names = [status_name(ua.StatusCode(code)) for code in (0x808C0400, 0x4090C480, 0x480, 0x8FFF0400)]
    assert names == ["BadSensorFailure", "UncertainLastUsableValue", "Good", "Bad (0x8FFF0000)"]
