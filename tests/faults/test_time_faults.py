import asyncio
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.loading import load_plant
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.session import connect
from support import push_plant, refusal, wait_for


def test_summer_time_and_readings_late_repeated_or_shuffled_give_each_frame_once(tmp_path, serve):
    service = serve(push_plant(tmp_path / "home", {"temp": "K"}, step="10min"))
    for vessel, start in (
        ("R1", datetime(2024, 3, 30, 20, tzinfo=UTC)),
        ("R2", datetime(2024, 10, 26, 20, tzinfo=UTC)),
    ):
        rows = [
            {"time": (start + timedelta(minutes=10 * n)).isoformat(), "batch": vessel, "time_h": n / 6, "temp": n}
            for n in range(61)
        ]
        for first in range(0, 61, 10):
            part = rows[max(0, first - 15) : first + 10] * 2
            service.post(f"/vessels/{vessel}/readings", {"rows": random.Random(first).sample(part, len(part))})
        frames = service.get(f"/batches/{vessel}/frames")["items"]
        assert [frame["values"]["temp"] for frame in frames] == list(range(60))
        np.testing.assert_allclose([frame["time_h"] for frame in frames], np.arange(60) / 6)
        assert {frame["time"][-6:] for frame in frames} == {"+01:00", "+02:00"}
    assert len(service.get("/batches")["items"]) == 2
    twice = {"rows": [{"time": "2024-10-27T02:30", "temp": 1}]}
    assert "repeated by a clock change" in refusal(service.http.post("/vessels/R2/readings", json=twice), 422)


def test_a_flapping_id_keeps_its_batch_and_a_reused_one_starts_another(rig):
    plant = rig()
    service = plant.start()
    plant.flows()
    for name in ("", "B1", "X", "B1"):
        plant.peer("set", "F1.batch", name)
        plant.passes(1)
    plant.passes(4)
    assert [(each["name"], each["end"]) for each in service.get("/batches")["items"]] == [("B1", None)]
    plant.peer("set", "F1.batch", "")
    plant.peer("set", "F1.running", False)
    wait_for(lambda: plant.now()["batch"] is None)
    plant.peer("set", "F1.batch", "B1")
    plant.passes(2)
    plant.peer("set", "F1.running", True)
    plant.flows()
    assert plant.frames("B1")[-1]["time"] < plant.frames("B1~2")[0]["time"]


@pytest.mark.parametrize("leap_h", [1, -1])
def test_a_leap_of_our_own_clock_ends_the_session_and_never_repeats_a_frame(rig, monkeypatch, leap_h):
    plant, true_now = rig(), times.now

    async def run():
        source, clock = load_plant(plant.home / "plant.toml").sources["dcs"], ServerClock(trusted=False)
        async with connect("dcs", source, plant.home / "pki") as session:
            await clock.join(session, 0)
            settled = clock.now
            monkeypatch.setattr(times, "now", lambda: true_now() + leap_h * times.HOUR)
            assert not clock.tick(datetime.now(UTC)) and clock.needs_measuring and clock.now == settled
            with pytest.raises(UserError, match="clock was moved"):
                await clock.measure(session)
            await clock.join(session, settled)
            return clock.now - settled

    if leap_h > 0:
        assert asyncio.run(run()) >= times.HOUR - times.SECOND
    else:
        with pytest.raises(UserError, match="clock has gone back; there are frames until"):
            asyncio.run(run())
