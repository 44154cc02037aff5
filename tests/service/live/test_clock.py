"""This computer's clock is moved, forward and back."""

import asyncio
from contextlib import closing, suppress

import pytest

from enginerig import START, EngineRig, rows_of, trusted_plant
from plantrig import small_model
from softassay.alarms.conditions import findings
from softassay.common import times
from softassay.common.errors import Conflict
from softassay.health.setting_aside import set_aside
from softassay.live import current_faults
from softassay.sources.opcua.collector import Collector
from support import push_plant, refusal

HOUR = times.HOUR


class Clocked(EngineRig):
    """Batch A is pushed hour by hour, stamped by a clock that is `error_h` off."""

    hour = error_h = 0

    def now(self):
        return START + (self.hour + self.error_h) * HOUR

    def run_until(self, batch, last):
        for self.hour in range(self.hour + 1, last + 1):  # noqa: B020
            late = self.push(rows_of(batch, [self.hour], shift=self.error_h * HOUR))
        return late

    def set_aside(self, vessel=None, after=None):
        return self.change(lambda db: set_aside(db, self.home.plant, vessel, after, "ann", "the clock was wrong"))

    def assert_stopped(self):
        quality, reason = self.shown()
        assert quality == "bad" and "clock has gone back" in reason and "frames/set-aside" in reason
        found = findings(self.home.plant, self.runtime.status, {}, 0)
        assert [each.key.vessel for each in found if each.key.kind == "source"] == ["R1"]


@pytest.fixture
def plant(tmp_path, monkeypatch, model, past):
    monkeypatch.setattr(current_faults, "FIRST_RETRY_S", 0)
    with closing(Clocked(push_plant(tmp_path))) as rig:
        monkeypatch.setattr(times, "now", rig.now)
        rig.restart()
        rig.deploy(model, "R1")
        rig.push(rows_of(past[0], [0]))
        rig.run_until(past[0], 20)
        yield rig


@pytest.mark.parametrize("leap_h", [12, 10_000])
def test_after_a_leap_forward_the_batch_goes_on_and_nothing_is_lost(plant, past, leap_h):
    plant.error_h = leap_h
    plant.run_until(past[0], 24)
    plant.error_h = 0
    plant.catch_up()
    plant.assert_stopped()
    assert plant.run_until(past[0], 26) == 0
    plant.restart()
    plant.assert_stopped()

    stored = len(plant.table("frames"))
    (moved,) = plant.set_aside().values()
    assert moved.frames == 3 and moved.batches == (["A~aside"] if leap_h == 12 else ["A~2"])
    assert plant.hours() == [*range(21), 25] and len(plant.table("frames")) == stored + 1
    assert (plant.table("audit")[-1].who, plant.table("audit")[-1].action) == ("ann", "frames set aside")
    with pytest.raises(Conflict, match="nothing was set aside"):
        plant.set_aside()

    # The hours that were stamped wrongly can now be pushed again.
    plant.push(rows_of(past[0], range(21, 25)))
    plant.restart()
    plant.run_until(past[0], 40)
    assert plant.hours() == list(range(40)) and plant.problems() == []
    assert (plant.status().batch.name, plant.status().age_h, plant.shown()) == ("A", 39, ("good", ""))


def test_one_reading_in_the_future_is_noticed_though_it_made_no_frame(plant, past):
    plant.error_h = 50
    plant.run_until(past[0], 21)
    plant.error_h = 0
    plant.run_until(past[0], 22)
    plant.assert_stopped()
    assert plant.set_aside("R1")["R1"].frames == 0
    plant.run_until(past[0], 24)
    assert plant.hours()[-3:] == [20, 22, 23] and plant.problems() == []


def test_a_clock_that_went_back_by_mistake_needs_only_to_be_put_right(plant, past):
    plant.error_h = -5
    assert plant.run_until(past[0], 21) == 1
    plant.assert_stopped()
    plant.error_h = 0
    plant.run_until(past[0], 23)
    assert plant.shown() == ("good", "") and plant.hours() == list(range(23))


def test_where_the_clock_had_been_fast_the_batch_goes_on_and_its_start_is_asked_for(on_postgres, plant, past):
    def enter_late_note(db):
        batch_id = plant.status().batch.id
        db.exec_driver_sql(f"INSERT INTO notes VALUES (1, '{batch_id}', {START + 18 * HOUR}, 'foam', 0, 'ann')")

    plant.write(enter_late_note)
    plant.error_h = -5
    plant.catch_up()
    plant.assert_stopped()
    moved = plant.set_aside()["R1"]
    assert (moved.frames, moved.batches, moved.entries) == (4, ["A~aside"], 1)
    plant.run_until(past[0], 28)
    assert plant.hours() == list(range(23)) and plant.problems() == []
    assert plant.shown() == ("uncertain", "the inoculation was not seen; enter the batch's start")


def test_a_small_step_back_is_noticed_too(plant, monkeypatch):
    monkeypatch.setattr(times, "now", lambda: START + 20 * HOUR - 2 * times.MINUTE)
    plant.catch_up()
    plant.assert_stopped()


def test_the_route_cures_a_source_whose_own_clock_leapt(tmp_path, serve):
    service = serve(trusted_plant(tmp_path / "home", units={"ph": "1"}))

    def push_at(*stamps):
        service.post("/vessels/R1/readings", {"rows": [{"time": f"{stamp}:00Z", "ph": 5} for stamp in stamps]})
        return service.get("/vessels/R1")["time"]

    assert push_at("2024-03-01T01", "2024-03-01T02", "2042-03-01T03", "2042-03-01T04").startswith("2042")
    body = {"vessel": "R1", "reason": "a typo in the year"}
    assert "`after`" in refusal(service.http.post("/frames/set-aside", json=body), 422)
    answer = service.post("/frames/set-aside", body | {"after": "2024-03-02T00:00"})
    assert answer == [{"vessel": "R1", "frames": 1, "batches": [], "entries": 0}]
    assert push_at("2024-03-01T03", "2024-03-01T04") == "2024-03-01T04:00:00+01:00"


def test_a_subscribed_vessel_recovers_from_a_leap_forward(rig, monkeypatch):
    server, true_now = rig(source='history = "0s"'), times.now
    with closing(EngineRig(server.home)) as plant:
        plant.deploy(small_model(), "F1")
        runtime = plant.runtime

        def is_estimating():
            return any(each.value is not None for each in plant.status("F1").estimates())

        async def until(condition):
            async with asyncio.timeout(60):
                while not condition():  # noqa: ASYNC110
                    await asyncio.sleep(0.05)

        async def run():
            await (source := Collector("dcs", runtime, plant.home.pki)).open()
            jobs = asyncio.gather(source.run(), runtime.updater.run(), runtime.writer.run())
            await until(is_estimating)
            monkeypatch.setattr(times, "now", lambda: true_now() + 24 * HOUR)
            await until(lambda: plant.status("F1").time > true_now() + HOUR and is_estimating())
            monkeypatch.setattr(times, "now", true_now)
            await until(lambda: "clock has gone back" in (plant.status("F1").fault or ""))
            assert not is_estimating()
            await runtime.writer.flush()
            moved = plant.write(lambda db: set_aside(db, plant.home.plant, None, None, "ann", "a leap"))["F1"]
            assert 0 < moved.frames < 1000, "the leap is a gap, and not a day of held values"
            await until(is_estimating)
            assert plant.status("F1").time <= true_now() and plant.status("F1").batch.name == "B1"
            jobs.cancel()
            with suppress(asyncio.CancelledError):
                await jobs

        plant.runner.run(run())
