"""Promotion and rollback on a node-opcua source, as the control system sees them."""

from plantrig import WRITE, small_model
from support import refusal, wait_for

STATUS_BAD = 0


def test_the_written_value_follows_promotions_rollbacks_and_a_retirement(rig):
    plant = rig(vessel=WRITE, source="write_back = true")
    service = plant.start()
    (first,) = service.get("/sensors")["items"]
    second, third = (service.deploy(small_model(scale), "F1") for scale in (10, 100))

    def written(node):
        return [each["value"] for each in plant.peer("writes") if each["node"] == f"Out.{node}"]

    def is_written(scale):
        """The tag lies near 10, so a value's size shows which version made it."""
        wait_for(lambda: any(5 < value / scale < 20 for value in written("value")))
        plant.passes(2)
        values = wait_for(lambda: written("value"))
        return all(5 < value / scale < 20 for value in values)

    assert is_written(1)
    for sensor, scale in ((second, 10), (third, 100)):
        service.http.patch(f"/sensors/{sensor['id']}", json={"mode": "live"}).raise_for_status()
        assert is_written(scale)
    for sensor, scale in ((third, 10), (second, 1)):
        service.post(f"/sensors/{sensor['id']}/rollback")
        assert is_written(scale)
    assert "nothing to go back to" in refusal(service.http.post(f"/sensors/{first['id']}/rollback"), 409)

    written("quality")
    service.http.patch(f"/sensors/{first['id']}", json={"mode": "retired"}).raise_for_status()
    wait_for(lambda: STATUS_BAD in written("quality"))
    plant.passes(2)
    assert written("value") == []
    service.post(f"/sensors/{first['id']}/reinstate")
    assert is_written(1)
