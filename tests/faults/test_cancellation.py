"""A time limit or a stop that falls in the same instant as an answer is neither lost nor taken for the other."""

import asyncio
import time

import pytest

from softassay.common import supervision
from softassay.live.runtime import Runtime
from softassay.sensors.catalog import StoredSensors
from softassay.sources.opcua import collector
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.gap_filling import fill_gaps
from softassay.sources.opcua.items import items_of
from softassay.sources.opcua.node_clocks import NodeClocks
from softassay.sources.opcua.session import connect
from softassay.store.home import Home
from support import push_plant


async def stops(task):
    task.cancel()
    await asyncio.wait([task], timeout=5)
    stopped = task.cancelled()
    task.cancel()
    return stopped


def test_an_answer_that_comes_as_the_time_for_history_runs_out_ends_only_the_filling(rig):
    home = Home(rig(peer={"history": []}).home)

    async def fill():
        async with connect("dcs", home.plant.sources["dcs"], home.pki) as session:
            await (clock := ServerClock(False)).join(session, 0)
            clocks = NodeClocks(clock, items := items_of(home.plant, "dcs"))
            # The loop stalls once the first request is out, and then finds its answer and the deadline together.
            asyncio.get_running_loop().call_later(0, time.sleep, 1.5)
            filled = await fill_gaps(session, items, clocks, {"F1": None}, clock.now, 500, 100)
            return filled, await session.client.get_namespace_array()

    filled, namespaces = asyncio.run(fill())
    assert filled.readings == {} and "urn:test:plant" in namespaces


def test_a_collector_stops_though_the_client_turns_the_stop_into_an_error(rig, monkeypatch):
    home, closing = Home(rig().home), asyncio.Event()

    async def swallow(*_):
        if not closing.is_set():
            closing.set()
            try:
                await asyncio.Future()
            except asyncio.CancelledError:
                raise ConnectionError from None

    async def run():
        source = collector.Collector("dcs", Runtime(home.plant, home.database, StoredSensors()), home.pki)
        await source.open()
        task = asyncio.create_task(source.run())
        await closing.wait()
        return await stops(task)

    monkeypatch.setattr(collector.Collector, "_collect", swallow)
    assert asyncio.run(run())


@pytest.mark.parametrize("turns", range(4))
def test_the_writer_stops_whenever_work_arrives(tmp_path, turns):
    home = Home(push_plant(tmp_path))

    async def run():
        writer = Runtime(home.plant, home.database, StoredSensors()).writer
        task = asyncio.create_task(writer.run())
        await asyncio.sleep(0.01)
        writer._has_work.set()
        for _ in range(turns):
            await asyncio.sleep(0)
        return await stops(task)

    assert asyncio.run(run())


def test_a_job_that_ends_on_a_cancellation_of_its_own_is_reported_and_started_again(caplog, monkeypatch):
    monkeypatch.setattr(supervision, "RESTART_DELAY_S", 0)
    outcomes = iter([asyncio.CancelledError, None])

    async def job():
        if outcome := next(outcomes):
            raise outcome

    asyncio.run(supervision.restart_on_failure("the job", job))
    assert list(outcomes) == [] and "the job: CancelledError" in caplog.text


def test_a_job_that_fails_while_it_is_being_stopped_is_not_started_again():
    async def job():
        try:
            await asyncio.Future()
        finally:
            raise ConnectionError

    async def run():
        task = asyncio.create_task(supervision.restart_on_failure("the job", job))
        await asyncio.sleep(0.01)
        return await stops(task)

    assert asyncio.run(run())
