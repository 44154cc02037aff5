"""Ranges from the server and from plant.toml, against node-opcua and asyncua."""

import asyncio
import math
import time

from asyncua import Server, ua

from plantrig import NODE
from softassay.config.plant import Plant
from softassay.sources.opcua.checking import check
from softassay.sources.opcua.session import connect
from support import cli, free_port, wait_for


def test_a_reading_outside_the_server_s_range_is_missing_live_and_from_history(rig):
    tags = f'do.node = "{NODE}F1.do"\nown = {{ node = "{NODE}F1.do", range = [0, 400] }}'
    now = round(time.time()) * 1000
    peer = {"history": [[now - 60_000, now + 500]], "hours": 1 / 60, "since": now, "limit": 2}
    plant = rig(peer=peer, tags=tags, source='history = "30s"', head='step = "1s"')
    ranges = {"range": {"low": 0, "high": 100}, "instrument": {"low": -5, "high": 500}}
    plant.peer("add", "F1.do", "Double", 50, {"unit": "percent", "history": True} | ranges)
    for seconds, value in ((-40, 300), (-30, 104)):
        plant.peer("set", "F1.do", value, "Good", now + 1000 * seconds)
    assert (
        "# 104.0, range 0 to 100, instrument range -5 to 500" in cli("opcua", "browse", "dcs", "--home", plant.home).out
    )

    plant.start()
    plant.flows()
    pairs = [(frame["values"]["do"], frame["values"]["own"]) for frame in plant.frames() if frame["filled"]]
    assert list(dict.fromkeys(pairs)) == [(50, 50), (None, 300), (104, 104)]

    plant.peer("set", "F1.do", 450)
    wait_for(lambda: plant.tags()["do"]["value"] is None)
    checked = plant.check()
    assert checked.code == 1 and "outside -5 to 110" in checked.out and "outside 0 to 400" in checked.out
    plant.peer("set", "F1.do", 200)
    wait_for(lambda: plant.tags()["own"]["value"] == 200)
    assert "outside -5 to 110, which follows from the server's range" in plant.tags()["do"]["problem"]
    plant.peer("set", "F1.do", 60)
    wait_for(lambda: plant.tags()["do"]["status"] == "good")


# The value, the EURange, the tag's kind, and what `opcua check` says.
CASES = {
    "inside": (50, (0, 100), "level", "ok"),
    "just_above": (104, (0, 100), "level", "ok"),
    "far_above": (150, (0, 100), "rate", "its value is outside -10 to 110"),
    "never_set": (150, (0, 0), "level", "ok"),
    "no_upper_limit": (1e6, (0, math.nan), "level", "ok"),
    "below_the_only_limit": (-3, (0, math.nan), "level", "its value is outside 0 to inf"),
    "counted_past_it": (5000, (0, 100), "total", "ok"),
    "without": (1e12, None, "level", "ok"),
    "largest_float": (3.4028235e38, None, "level", "its value is one that no instrument reads"),
}


def test_check_judges_each_kind_of_range_in_few_requests(tmp_path):
    url = f"opc.tcp://127.0.0.1:{free_port()}"
    tags = {name: {"node": f"ns=2;s={name}", "kind": case[2]} for name, case in CASES.items()}
    sources = {"dcs": {"kind": "opcua", "url": url, "security": "None"}}
    plant = Plant(sources=sources, vessels={"F1": {"source": "dcs", "tags": tags}})
    asked = []

    async def checked():
        server = Server()
        await server.init()
        server.set_endpoint(url)
        index = await server.register_namespace("urn:test:plant")
        limit = ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerTranslateBrowsePathsToNodeIds
        await server.get_node(limit).write_value(ua.Variant(5, ua.VariantType.UInt32))
        for name, (value, limits, _, _) in CASES.items():
            variable = await server.nodes.objects.add_variable(ua.NodeId(name, index), name, float(value))
            if limits:
                await variable.add_property(ua.NodeId(f"{name}.range", index), "0:EURange", ua.Range(*limits))
        views = server.iserver.view_service
        translate = views.translate_browsepaths_to_nodeids
        views.translate_browsepaths_to_nodeids = lambda paths: asked.append(len(paths)) or translate(paths)
        async with server, connect("dcs", plant.sources["dcs"], tmp_path) as session:
            asked.clear()
            return await check(session, plant, "dcs", plant.sources["dcs"])

    results = {row[1]: row[-1] for row in asyncio.run(checked()).rows}
    assert {name: results[name].split(",")[0] for name in CASES} == {name: case[-1] for name, case in CASES.items()}
    assert asked == [5, 4, 5, 2]
