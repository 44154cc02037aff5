import asyncio
import itertools
import socket
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pytest
from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.uaerrors import BadUserAccessDenied, UaError

from softassay.common.certificates import Identity, ensure_identity
from softassay.common.errors import UserError
from softassay.simulator.schedule import Schedule, Update
from softassay.simulator.server import NAMESPACE, PlantServer, Recording

T0 = datetime(2025, 3, 1, tzinfo=UTC)
HOUR, MS = timedelta(hours=1), timedelta(milliseconds=1)
TAGS = ["ph", "do"]
CLOCK = ObjectIds.Server_ServerStatus_CurrentTime


@pytest.fixture(scope="module")
def identity(tmp_path_factory: pytest.TempPathFactory) -> Identity:
    return ensure_identity(tmp_path_factory.mktemp("pki"), "test")


@pytest.fixture
def url() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"opc.tcp://127.0.0.1:{probe.getsockname()[1]}"


def recording(name: str, start_h: float, time_h: Iterable[float]) -> Recording:
    """Its tags show the age plus 100 and plus 200."""
    ages = np.array(list(time_h), dtype=float)
    return Recording(name, T0 + start_h * HOUR, ages, ages[:, None] + [100, 200])


class Watcher:
    """An encrypted client that keeps every notification by node."""

    def __init__(self, client: Client, namespace: int) -> None:
        self.client = client
        self.namespace = namespace
        self.seen: dict[Any, list[Any]] = {}

    def node(self, name: str | int) -> Node:
        return self.client.get_node(f"ns={self.namespace};s={name}" if isinstance(name, str) else name)

    async def watch(self, *names: str | int) -> None:
        subscription = await self.client.create_subscription(20, self)
        await subscription.subscribe_data_change([self.node(name) for name in names], queuesize=10_000)

    def datachange_notification(self, node: Node, value: object, data: Any) -> None:
        self.seen.setdefault(node.nodeid.Identifier, []).append(data.monitored_item.Value)

    def changes(self, name: str | int) -> list[tuple[datetime, Any]]:
        return [(value.SourceTimestamp, value.Value.Value) for value in self.seen.get(name, [])]

    async def reach(self, moment: datetime) -> None:
        async with asyncio.timeout(20):
            while (moment, moment) not in self.changes(CLOCK):  # noqa: ASYNC110
                await asyncio.sleep(0.02)


@asynccontextmanager
async def watching(url: str, identity: Identity) -> AsyncIterator[Watcher]:
    client = Client(url)
    client.application_uri = identity.uri
    await client.set_security(SecurityPolicyBasic256Sha256, identity.certificate, identity.key)
    async with client:
        yield Watcher(client, await client.get_namespace_index(NAMESPACE))


def test_conditions_are_set_before_inoculation(url: str, identity: Identity) -> None:
    first = replace(recording("A", 2, [0, 1]), conditions={"strain": "K12", "feed_glucose": 600.0})
    second = replace(recording("B", 6, [0, 1]), conditions={"strain": "BL21", "feed_glucose": 550.0})
    kinds, end = {"strain": str, "feed_glucose": float}, T0 + 8 * HOUR

    async def scenario() -> Watcher:
        plant = PlantServer(url, identity, TAGS, {"F1": [first, second]}, T0, 72_000, kinds)
        async with plant as server, watching(url, identity) as watcher:
            await watcher.watch("F1.strain", "F1.feed_glucose", CLOCK)
            await watcher.reach(T0)
            await server.run(end)
            await watcher.reach(end)
            return watcher

    watcher = asyncio.run(scenario())
    assert watcher.changes("F1.strain") == [(T0, None), (T0 + HOUR, "K12"), (T0 + 5 * HOUR, "BL21")]
    assert watcher.changes("F1.feed_glucose") == [(T0, None), (T0 + HOUR, 600), (T0 + 5 * HOUR, 550)]


def test_a_client_sees_batches_come_and_go(url: str, identity: Identity) -> None:
    first = recording("A", 2, [0, 1 / 7, 2, 3])
    first.values[2, 0] = np.nan
    vessels = {"F1": [first, recording("B", 9, [0, 1])], "F2": [recording("C", -5.5, range(8))]}
    end = T0 + 12 * HOUR

    async def scenario() -> Watcher:
        async with PlantServer(url, identity, TAGS, vessels, T0, 72_000) as server, watching(url, identity) as watcher:
            folder = await watcher.client.nodes.objects.get_child(f"{watcher.namespace}:F1")
            names = [(await child.read_browse_name()).Name for child in await folder.get_children()]
            assert names == [*TAGS, "batch", "running", "age"]
            await watcher.watch(*(f"F1.{name}" for name in names), "F2.ph", "F2.running", CLOCK)
            await asyncio.sleep(0.2)
            assert await watcher.node(CLOCK).read_value() == server.now == T0
            began = time.monotonic()
            await server.run(end)
            assert time.monotonic() - began >= 12 * 3600 / 72_000
            assert (await watcher.node(ObjectIds.Server_ServerStatus).read_value()).CurrentTime == end
            await watcher.reach(end)
            return watcher

    watcher = asyncio.run(scenario())
    batches = [(0, ""), (1, "A"), (6, ""), (8, "B"), (11, "")]
    assert watcher.changes("F1.batch") == [(T0 + hours * HOUR, name) for hours, name in batches]
    assert watcher.changes("F1.running")[1:3] == [(first.start, True), (first.start + 3 * HOUR + MS, False)]
    assert [stamp - age * HOUR for stamp, age in watcher.changes("F1.age") if age] == [first.start] * 3 + [
        T0 + 9 * HOUR
    ]
    assert watcher.changes("F1.do")[2] == (first.start + 514_286 * MS, 200 + 1 / 7)
    statuses = [value.StatusCode.name for value in watcher.seen["F1.ph"]]
    assert statuses == ["BadWaitingForInitialData", "Good", "Good", "BadSensorFailure", "Good", "Good", "Good"]
    assert watcher.changes("F2.ph") == [(T0 + (age - 5.5) * HOUR, 100 + age) for age in (5, 6, 7)]
    assert watcher.changes("F2.running")[0] == (T0 - 5.5 * HOUR, True)
    assert all(value.ServerTimestamp == value.SourceTimestamp for values in watcher.seen.values() for value in values)


def test_an_impossible_speed_slows_the_clock_and_loses_no_row(url: str, identity: Identity) -> None:
    ages = np.arange(3001) / 10
    vessels = {"F1": [recording("A", 1, ages)], "F2": [recording("B", 1.05, ages)]}
    end = T0 + 302 * HOUR

    async def scenario() -> None:
        async with PlantServer(url, identity, TAGS, vessels, T0, 1e12) as server, watching(url, identity) as watcher:
            await watcher.watch("F1.ph", "F2.ph", CLOCK)
            running = asyncio.create_task(server.run(end))
            readings: list[list[Any]] = []
            while not running.done():
                nodes = [watcher.node(name) for name in (CLOCK, "F1.ph", "F2.ph")]
                readings.append([value.SourceTimestamp for value in await watcher.client.read_attributes(nodes)])
                await asyncio.sleep(0.02)
            await running
            under_way = [stamps for stamps in readings if T0 + 2 * HOUR < stamps[0] < T0 + 300 * HOUR]
            assert under_way
            for clock, *rows in under_way:
                assert min(rows) + HOUR / 10 > clock, "the clock passed a row that was not yet written"
            await watcher.reach(end)
            for name in ("F1.ph", "F2.ph"):
                assert [value for _, value in watcher.changes(name)[1:]] == (ages + 100).tolist()

    asyncio.run(scenario())


def test_endless_recordings_are_pulled_ahead_without_blocking(url: str, identity: Identity) -> None:
    asked, ready = threading.Event(), threading.Event()

    def endless() -> Iterator[Recording]:
        for number in itertools.count():
            yield recording(f"B{number}", 10 * number, range(6))
            asked.set()
            ready.wait(30)

    async def scenario() -> None:
        plant = PlantServer(url, identity, TAGS, {"F1": endless()}, T0, 1e6)
        async with plant as server, watching(url, identity) as watcher:
            assert await asyncio.to_thread(asked.wait, 5)
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.4):
                    await server.run()
            assert server.now <= T0 + 6 * HOUR
            ready.set()
            await server.run(T0 + 33 * HOUR)
            assert await watcher.client.read_values([watcher.node("F1.batch"), watcher.node("F1.age")]) == ["B3", 3]

    asyncio.run(scenario())


def test_clients_must_encrypt_and_cannot_write(url: str, identity: Identity) -> None:
    async def scenario() -> None:
        async with PlantServer(url, identity, TAGS, {"F1": []}, T0, 1), watching(url, identity) as watcher:
            (endpoint,) = await watcher.client.get_endpoints()
            assert endpoint.SecurityPolicyUri == SecurityPolicyBasic256Sha256.URI
            assert endpoint.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt
            assert [token.TokenType for token in endpoint.UserIdentityTokens] == [ua.UserTokenType.Anonymous]
            with pytest.raises(BadUserAccessDenied):
                await watcher.node("F1.age").write_value(7.0)
            assert await watcher.node("F1.age").read_value() == 0
            with pytest.raises(UaError):
                await Client(url).connect()

    asyncio.run(scenario())


def test_a_port_in_use_is_named(identity: Identity) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"port {port}"):
            asyncio.run(PlantServer(f"opc.tcp://127.0.0.1:{port}", identity, TAGS, {}, T0, 1).__aenter__())


def test_impossible_settings_are_refused(url: str, identity: Identity) -> None:
    with pytest.raises(UserError, match="speed 0"):
        PlantServer(url, identity, TAGS, {}, T0, 0)
    with pytest.raises(UserError, match="tag called age"):
        PlantServer(url, identity, ["age"], {}, T0, 1)
    with pytest.raises(UserError, match="times of batch A"):
        recording("A", 0, [2, 1])


def updates(*recordings: Recording) -> list[Update]:
    async def drain(schedule: Schedule) -> list[Update]:
        found = []
        while update := await schedule.peek():
            found.append(update)
            schedule.pop()
        return found

    with ThreadPoolExecutor(1) as executor:
        return asyncio.run(drain(Schedule("F1", TAGS, recordings, executor)))


def test_a_quick_turnaround_and_rows_before_inoculation_stay_in_order() -> None:
    played = updates(recording("A", 0, [-2, -0.5, 1]), recording("B", 1.5, [0.25, 1]))
    assert [update.time for update in played] == sorted(update.time for update in played)
    assert [update.values["batch"] for update in played if "batch" in update.values] == ["A", "B", ""]
    assert [update.time for update in played if update.values.get("running")] == [T0, T0 + 1.5 * HOUR]
    assert [update.values["age"] for update in played if "ph" in update.values] == [0, 0, 1, 0.25, 1]


def test_overlapping_batches_are_refused() -> None:
    with pytest.raises(UserError, match="Batch B starts in F1 before"):
        updates(recording("A", 0, [0, 5]), recording("B", 4, [0, 5]))
