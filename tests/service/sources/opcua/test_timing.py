"""Nodes with clocks of their own, slow servers, limited history and the server's state, against node-opcua."""

import asyncio
import time
from contextlib import asynccontextmanager

import numpy as np
import pytest

from enginerig import EngineRig
from plantrig import NODE, Rig
from softassay.common import times
from softassay.sources.opcua import history_read
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.collector import Collector
from softassay.sources.opcua.gap_filling import fill_gaps
from softassay.sources.opcua.items import items_of
from softassay.sources.opcua.node_clocks import NodeClocks
from softassay.sources.opcua.session import connect
from softassay.store.home import Home

FEED = f'feed = {{ node = "{NODE}F1.feed", kind = "rate" }}'
A_COLUMN, STEADY_COLUMN, FEED_COLUMN = 0, 2, 3


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.05)


def collect(plant, scenario):
    """Run a collector in this process. The scenario gets the engine, and the frames so far as (time, values)."""
    engine, frames = EngineRig(plant.home), []
    runtime = engine.runtime
    put = runtime.writer.put

    def keep(advances):
        frames.extend(each for step in advances for each in zip(step.frames.time, step.frames.values, strict=True))
        put(advances)

    async def run():
        runtime.writer.put = keep
        await (source := Collector("dcs", runtime, engine.home.pki)).open()
        jobs = [asyncio.create_task(source.run()), asyncio.create_task(runtime.writer.run())]
        try:
            await scenario(engine, frames)
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)

    try:
        engine.runner.run(run())
    finally:
        engine.close()


async def more(frames, count):
    count += len(frames)
    await until(lambda: len(frames) >= count)


def column(frames, index):
    return np.array([values[index] for _, values in frames])


def lags_s(frames):
    """How much older than its frame each value of `a` is. It carries the seconds at which it was set."""
    return (np.array([at for at, _ in frames]) / 1000 - (column(frames, A_COLUMN) - 10) * 100 + 30) % 60 - 30


@pytest.mark.parametrize(("offset_s", "copies_stamps"), [(-15, False), (-3600, True)])
def test_a_controllers_own_clock_changes_neither_a_rate_nor_the_age(rig, offset_s, copies_stamps):
    now = times.now()
    peer = {"offsets": {"F1": offset_s * 1000}, "copiesStamps": copies_stamps, "hours": 0.01, "since": now}
    peer["history"] = [[now - 40_000, now]]
    plant = rig(peer=peer, tags=FEED, head='step = "1s"', quick='sampling = "100ms"', source='history = "30s"')
    plant.peer("add", "F1.feed", "Double", 0, {"history": True})
    plant.peer("pulse", "F1.feed", 1000, now - 40_000)
    checked = plant.check()
    assert f"{NODE}F1.feed are" in checked.err and "behind the server's time" in checked.err
    assert "F1.steady are" not in checked.err

    async def scenario(engine, frames):
        await until(lambda: frames and not engine.status("F1").filled)
        await more(frames, 3)
        # The age tag never changes, so its clock is taken from its neighbours.
        assert engine.status("F1").batch.started_at == pytest.approx(now - 36_000, abs=2000)
        assert len(frames) > 36 and set(column(frames, STEADY_COLUMN)) == {30}
        feed = column(frames, FEED_COLUMN)[1:]
        assert np.median(feed[:30]) == pytest.approx(4.0) and np.median(feed[-3:]) == pytest.approx(4.0)
        assert feed.mean() == pytest.approx(4.0, abs=0.3)
        assert lags_s(frames[:30]).min() > -0.1 and lags_s(frames[:30]).max() < 2.5
        status = engine.runtime.status.sources["dcs"]
        assert status.offsets.keys() == {f"{NODE}F1.a", "ns=2;s=F1.b", f"{NODE}F1.feed"}
        assert list(status.offsets.values()) == pytest.approx([offset_s * 1000] * 3, abs=2000)
        assert "3 nodes differ" in status.notices["offsets"]

        await asyncio.to_thread(plant.peer, "offset", "F1", 600_000)
        await until(lambda: status.offsets.get(f"{NODE}F1.feed", 0) > 590_000)
        await more(frames, 6)
        assert np.median(column(frames[-3:], FEED_COLUMN)) == pytest.approx(4.0)
        await asyncio.to_thread(plant.peer, "offset", "F1", 0)
        await until(lambda: not status.offsets and "offsets" not in status.notices)

    collect(plant, scenario)


def test_a_slow_server_keeps_its_link_and_no_frame_holds_a_value_from_its_future(rig):
    plant = rig(peer={"sampling": 5000, "publishing": 7000}, head='step = "1s"', quick="")

    async def scenario(engine, frames):
        await until(lambda: len(frames) >= 18)
        assert set(np.diff([at for at, _ in frames])) == {1000}
        assert np.nanmin(lags_s(frames)) > -0.1 and np.isnan(lags_s(frames)).sum() <= 1
        notice = engine.runtime.status.sources["dcs"].notices["intervals"]
        assert "once in 5 s" in notice and "every 7 s" in notice
        assert not engine.runtime.status.sources["dcs"].offsets

    collect(plant, scenario)


def test_a_server_that_is_not_running_gives_no_frames(rig):
    plant = rig()

    async def scenario(engine, frames):
        await more(frames, 1)
        await asyncio.to_thread(plant.peer, "serverState", "Suspended")
        stopped_at = times.now()
        await until(lambda: "state is Suspended" in (engine.status("F1").link_problem or ""))
        await asyncio.to_thread(plant.peer, "serverState", "Shutdown")
        await until(lambda: "state is Shutdown" in engine.status("F1").link_problem)
        checked = await asyncio.to_thread(plant.check)
        assert checked.code and "state is Shutdown" in checked.err
        assert frames[-1][0] <= stopped_at
        await asyncio.to_thread(plant.peer, "serverState", "Running")
        await more(frames, 1)

    collect(plant, scenario)


NAMES = [f"t{number}" for number in range(9)]


@pytest.fixture(scope="module", params=[5, 0], ids=["stated", "not stated"])
def historian(request, tmp_path_factory):
    """A server with five continuation points, and a minute's history of nine more tags."""
    now = round(time.time()) * 1000
    peer = {"history": [[now - 70_000, now]], "points": 5, "statedPoints": request.param}
    tags = "\n".join(f'{name} = {{ node = "{NODE}F1.{name}" }}' for name in NAMES)
    plant = Rig(tmp_path_factory.mktemp("historian"), None, peer, tags=tags)
    for name in NAMES:
        plant.peer("add", f"F1.{name}", "Double", 0, {"history": True})
        plant.peer("record", f"F1.{name}", 40, now - 70_000, now, 1000)
    plant.recorded_until = now
    yield plant
    plant.close()


@asynccontextmanager
async def filled(plant):
    home, end = Home(plant.home), plant.recorded_until
    async with connect("dcs", home.plant.sources["dcs"], home.pki) as session:
        await (clock := ServerClock(False)).join(session, 0)
        clocks = NodeClocks(clock, items := items_of(home.plant, "dcs"))
        yield await fill_gaps(session, items, clocks, {"F1": end - 60_000}, end, 1000, 60_000)


def seconds_with_a_value(filling, name):
    return len({at for at, channel, *_ in filling.readings["F1"] if channel == 3 + NAMES.index(name)})


def test_history_is_whole_with_few_continuation_points(historian, monkeypatch):
    monkeypatch.setattr(history_read, "PAGE_SIZE", 10)

    async def run():
        async with filled(historian) as filling:
            return filling, historian.peer("points")

    filling, points = asyncio.run(run())
    assert [seconds_with_a_value(filling, name) for name in NAMES] == [60] * 9 and filling.notice is None
    assert points["held"] == 0 and bool(points["refused"]) != bool(historian.peer.options["statedPoints"])


def test_a_refusal_is_tried_again_and_one_that_stays_is_named(historian):
    historian.peer("refuseHistory", "F1.t0", "BadResourceUnavailable", 6)
    historian.peer("refuseHistory", "F1.t1", "BadUserAccessDenied", 8)

    async def run():
        async with filled(historian) as filling:
            return filling

    filling = asyncio.run(run())
    assert [seconds_with_a_value(filling, name) for name in NAMES[:3]] == [60, 0, 60]
    assert f"1 node are missing: {NODE}F1.t1 (the server answers BadUserAccessDenied)" in filling.notice
