"""Writing a rate back, against node-opcua."""

from plantrig import WRITE
from support import wait_for


def test_a_rate_is_written_back(rig):
    rates = '[rates]\nrise = { kind = "production", of = "titer", unit = "g/L/h", window = "2s" }'
    plant = rig(vessel=WRITE.replace("write.titer", "write.rise"), source="write_back = true", tags=rates)
    service = plant.start()
    written = wait_for(lambda: [each["value"] for each in plant.peer("writes") if each["node"] == "Out.lower"])
    plant.passes(2)
    assert written[0] in [each["lower"] for each in service.get("/batches/B1/estimates", analyte="rise")["items"]]
