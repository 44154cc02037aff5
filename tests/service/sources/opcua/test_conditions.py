"""Conditions from the nodes of a node-opcua server."""

import time

from plantrig import NODE
from support import wait_for

CONDITIONS = f"""conditions.strain = {{ node = "{NODE}F1.strain" }}
conditions.line = {{ node = "{NODE}F1.line", kind = "word" }}
conditions.start_volume = {{ node = "{NODE}F1.litres", unit = "mL" }}
"""


def test_nodes_give_each_batch_its_conditions_and_a_person_outranks_them(rig):
    now = round(time.time()) * 1000
    plant = rig(peer={"history": [[now - 36_000, now + 500]], "hours": 0.01, "since": now}, vessel=CONDITIONS)
    for name, kind, value in (("strain", "String", "K12  "), ("line", "Int16", 7), ("litres", "Double", 0)):
        plant.peer("add", f"F1.{name}", kind, value)
    assert "start_volume must be more than zero" in " ".join(plant.check().out.split())
    service = plant.start()
    plant.flows()

    def conditions(batch="B1"):
        return service.get(f"/batches/{batch}")["conditions"]

    wait_for(lambda: conditions() == {"strain": "K12", "line": "7"})
    first_frame = service.get("/batches/B1/frames")["items"][0]
    assert first_frame["filled"]
    assert {each["known_h"] for each in service.get("/batches/B1/conditions")["items"]} == {first_frame["time_h"]}
    service.post("/batches/B1/conditions", {"conditions": {"line": 8}, "reason": "by the label"})
    for name, value in (("line", 9), ("strain", "BL21"), ("litres", 500)):
        plant.peer("set", f"F1.{name}", value)
    wait_for(lambda: conditions() == {"strain": "BL21", "line": "8", "start_volume": 500})
    assert service.get("/batches/B1")["condition_units"] == {"start_volume": "mL"}

    # The next batch begins while the nodes still hold the values of this one.
    service.post("/batches/B1/end")
    plant.passes(2)
    service.post("/batches", {"name": "B2", "vessel": "F1"})
    wait_for(lambda: conditions("B2") == {"strain": "BL21", "line": "9", "start_volume": 500})
    reasons = {each["reason"] for each in service.get("/batches/B2/conditions")["items"]}
    assert reasons == {"not written since the batch before; check that it holds for this one"}
