"""An OPC UA server that plays recorded batches as a plant would show them, on a clock that can run fast."""

import asyncio
import copy
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from typing import Self, cast

from asyncua import ua
from asyncua.common.node import Node
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.status_codes import StatusCodes

from softassay.common.certificates import Identity
from softassay.common.errors import UserError
from softassay.simulator.endpoint import make_server
from softassay.simulator.equations import Array
from softassay.simulator.faults import PROBE
from softassay.simulator.schedule import IDLE, Recording, Schedule, Update, Value

__all__ = ["NAMESPACE", "PlantServer", "Recording"]

NAMESPACE = "urn:softassay:simulator"

TICK_S = 0.1
# In each tick, writing stops after this time. Encoding and sending what was written takes longer still.
WRITING_S = 0.025
# After a stall, the clock catches up by at most this much real time.
CATCH_UP_S = 0.5

_TYPES = {float: ua.VariantType.Double, bool: ua.VariantType.Boolean, str: ua.VariantType.String}
_END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)


class PlantServer:
    """An OPC UA server that plays each vessel's recordings.

    `async with` starts the server with its clock standing at `start`, and `run` moves the clock. Each vessel's
    recordings come in time order, and may be lazy and endless. They are fetched one in advance, on a single thread for
    all vessels. CurrentTime is a watermark: it passes a time only once every row up to that time is written.
    `conditions` gives the name and the type, float or str, of each condition that the recordings have.
    `axis` gives the wavenumbers of their spectra, if they have any.
    """

    def __init__(
        self,
        url: str,
        identity: Identity,
        tags: Sequence[str],
        vessels: Mapping[str, Iterable[Recording]],
        start: datetime,
        speed: float,
        conditions: Mapping[str, type[float | str]] | None = None,
        axis: Array | None = None,
    ) -> None:
        if not 0 < speed < math.inf:
            raise UserError(f"The clock cannot run at speed {speed:g}. Give a number above 0; 1 is real time.")
        if start.utcoffset() is None:
            raise UserError("The plant's start has no time zone. Give it one.")
        self._conditions = conditions or {}
        self._axis = axis
        names = [*IDLE, *tags, *self._conditions, *([] if axis is None else [PROBE])]
        if taken := sorted({name for name in names if names.count(name) > 1}):
            raise UserError(f"A vessel already has a tag called {', '.join(taken)}. Rename it.")
        self._url = url
        self._identity = identity
        self._tags = list(tags)
        self._vessels = vessels
        self._speed = speed
        self._now = start.astimezone(UTC)
        self._nodes: dict[str, dict[str, ua.NodeId]] = {}

    @property
    def now(self) -> datetime:
        """The plant's time. Every row up to it has been published."""
        return self._now

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            executor = ThreadPoolExecutor(1, thread_name_prefix="recordings")
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            self._schedules = [Schedule(name, self._tags, batches, executor) for name, batches in self._vessels.items()]
            self._server = await make_server(self._url, self._identity)
            namespace = await self._server.register_namespace(NAMESPACE)
            for schedule in self._schedules:
                await self._add_vessel(schedule.vessel, namespace)
                await self._skip_to_now(schedule)
            await self._set_clock(self._now)
            await stack.enter_async_context(self._server)
            self._cleanup = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._cleanup.aclose()

    async def run(self, until: datetime | None = None) -> None:
        """Advance the clock to `until`, or until cancelled. It slows where the machine cannot keep up."""
        end = until.astimezone(UTC) if until else _END_OF_TIME
        last_tick = time.monotonic()
        while self._now < end:
            await asyncio.sleep(max(last_tick + TICK_S - time.monotonic(), TICK_S / 2))
            tick = time.monotonic()
            seconds = min(tick - last_tick, CATCH_UP_S) * self._speed
            last_tick = tick
            target = end if seconds >= (end - self._now).total_seconds() else self._now + timedelta(seconds=seconds)
            await self._set_clock(await self._play(target, deadline=tick + WRITING_S))

    async def _play(self, target: datetime, deadline: float) -> datetime:
        """Write the updates up to `target`, or as many as fit before `deadline`.

        Returns the time up to which everything is written.
        """
        written = None
        while True:
            heads = [(update, schedule) for schedule in self._schedules if (update := await schedule.peek())]
            earliest = min((update.time for update, _ in heads), default=None)
            if earliest is None or earliest > target:
                return target
            if written and earliest > written and time.monotonic() > deadline:
                return written
            for update, schedule in heads:
                if update.time == earliest:
                    await self._write(schedule.vessel, update)
                    schedule.pop()
            written = earliest

    async def _add_vessel(self, vessel: str, namespace: int) -> None:
        folder = await self._server.nodes.objects.add_object(
            ua.NodeId(ua.String(vessel), ua.Int16(namespace)), ua.QualifiedName(vessel, namespace)
        )
        self._nodes[vessel] = {}
        without_data = dict.fromkeys(self._tags, 0.0) | {name: kind() for name, kind in self._conditions.items()}
        for tag, value in (without_data | IDLE).items():
            node_id = ua.NodeId(ua.String(f"{vessel}.{tag}"), ua.Int16(namespace))
            await folder.add_variable(node_id, ua.QualifiedName(tag, namespace), value, _TYPES[type(value)])
            self._nodes[vessel][tag] = node_id
        if self._axis is not None:
            self._nodes[vessel][PROBE] = await _add_probe(folder, f"{vessel}.{PROBE}", self._axis)
        for tag in self._nodes[vessel].keys() - IDLE.keys():
            waiting = _without_value(StatusCodes.BadWaitingForInitialData, self._now)
            await self._server.write_attribute_value(self._nodes[vessel][tag], waiting)
        await self._write(vessel, Update(self._now, IDLE))

    async def _skip_to_now(self, schedule: Schedule) -> None:
        """Show each tag's latest value from before the start, with the time that it had."""
        latest: dict[str, Update] = {}
        while (update := await schedule.peek()) and update.time <= self._now:
            latest.update(dict.fromkeys(update.values, update))
            schedule.pop()
        for tag, update in latest.items():
            await self._write(schedule.vessel, Update(update.time, {tag: update.values[tag]}))

    async def _write(self, vessel: str, update: Update) -> None:
        for tag, value in update.values.items():
            await self._server.write_attribute_value(self._nodes[vessel][tag], _reading(value, update.time))

    async def _set_clock(self, now: datetime) -> None:
        self._now = now
        status_node = self._server.get_node(ObjectIds.Server_ServerStatus)
        status = copy.copy(await status_node.read_value())
        status.CurrentTime = now
        await self._server.write_attribute_value(status_node.nodeid, _stamped(ua.Variant(status), now))
        clock_node = self._server.get_node(ObjectIds.Server_ServerStatus_CurrentTime)
        await self._server.write_attribute_value(clock_node.nodeid, _stamped(ua.Variant(now), now))


async def _add_probe(folder: Node, name: str, axis: Array) -> ua.NodeId:
    """Add an array variable that states its axis as a YArrayItemType does (OPC UA Part 8)."""
    namespace = folder.nodeid.NamespaceIndex
    node_id, axis_id = (ua.NodeId(ua.String(each), namespace) for each in (name, f"{name}.XAxisDefinition"))
    node = await folder.add_variable(
        node_id, ua.QualifiedName(PROBE, namespace), [0.0] * len(axis), ua.VariantType.Float
    )
    definition = ua.AxisInformation(
        EngineeringUnits=ua.EUInformation(DisplayName=ua.LocalizedText("1/cm")),
        EURange=ua.Range(ua.Double(axis[0]), ua.Double(axis[-1])),
        Title=ua.LocalizedText("Raman shift"),
        AxisSteps=axis.tolist(),
    )
    await node.add_property(axis_id, ua.QualifiedName("XAxisDefinition", 0), definition)
    return node_id


def _reading(value: Value, stamp: datetime) -> ua.DataValue:
    if isinstance(value, list):
        return _stamped(ua.Variant(value, ua.VariantType.Float), stamp)
    if isinstance(value, str | bool):
        return _stamped(ua.Variant(value, _TYPES[type(value)]), stamp)
    if math.isfinite(value):
        return _stamped(ua.Variant(float(value), ua.VariantType.Double), stamp)
    return _without_value(StatusCodes.BadSensorFailure, stamp)


def _without_value(status: int, stamp: datetime) -> ua.DataValue:
    return _stamped(ua.Variant(), stamp, status)


def _stamped(value: ua.Variant, stamp: datetime, status: int = StatusCodes.Good) -> ua.DataValue:
    at = cast(ua.DateTime, stamp)
    return ua.DataValue(value, ua.StatusCode(ua.UInt32(status)), SourceTimestamp=at, ServerTimestamp=at)
