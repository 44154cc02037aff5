"""Writing live estimates to the control system: never a shadow's, a bad one, an old one or one from history."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common import times
from softassay.common.cancellation import time_limit
from softassay.common.units import converted
from softassay.config.plant import Plant
from softassay.config.vessels import WriteNodes
from softassay.live.status import CurrentEstimate, PlantStatus
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.statuses import status_name
from softassay.sources.opcua.subscription import ReportProblem
from softassay.sources.opcua.targets import Target, find_targets
from softassay_models.data.estimates import Quality

POLL_S, RETRY_S, SIGN_OFF_S = 0.2, 10.0, 1.0
BEAT_S = (1.0, 5.0)


class WriteBack:
    """Writes estimates and heartbeats during one session. It needs no database, so an outage does not stop it."""

    def __init__(
        self,
        session: Session,
        plant: Plant,
        source: str,
        status: PlantStatus,
        note: ReportProblem,
        allowed: Callable[[], bool],
    ) -> None:
        self.session, self.source, self.status = session, source, status
        self.note, self.allowed = note, allowed
        self._targets: dict[str, Target] = {}
        self._written: dict[str, list[CurrentEstimate]] = {}
        self._wanted = plant
        self._take_settings()

    def use(self, plant: Plant) -> None:
        """Write by a changed plant.toml from the next round on."""
        self._wanted = plant

    def _take_settings(self) -> None:
        self.plant = plant = self._wanted
        enabled = plant.opcua_sources[self.source].write_back
        self.vessels = {
            name: plant.vessels[name] for name in plant.vessels_of(self.source) if enabled and plant.vessels[name].write
        }
        # A vessel that is removed during a round is no longer in the plant's status.
        self._statuses = {name: self.status.vessels[name] for name in self.vessels}

    @property
    def _quality_nodes(self) -> set[str]:
        return {each.quality for vessel in self.vessels.values() for each in vessel.write.values()}

    async def _follow_change(self) -> None:
        """Take the new settings, and mark as bad the values that are no longer written."""
        qualities, nodes = self._quality_nodes, {node for each in self.vessels.values() for node in each.written_nodes}
        self._take_settings()
        await self._write_qualities(dict.fromkeys(qualities - self._quality_nodes, Quality.BAD))
        for node in nodes.difference(*(vessel.written_nodes for vessel in self.vessels.values())):
            self.note(node, None)

    async def run(self) -> None:
        beat_s = min(max(self.plant.step / times.SECOND, BEAT_S[0]), BEAT_S[1])
        beats, beat_at, find_at = 0, 0.0, 0.0
        while True:
            if self._wanted is not self.plant:
                await self._follow_change()
                find_at = 0.0
            if self.vessels and time.monotonic() >= find_at:
                self._targets, problems = await find_targets(self.session, self.plant, self.source)
                for node, problem in problems.items():
                    self.note(node, f"cannot write: {problem}")
                find_at = time.monotonic() + RETRY_S if problems else float("inf")
            if beating := time.monotonic() >= beat_at:
                beats, beat_at = beats + 1, time.monotonic() + beat_s
            up_to_date = await self._write_estimates(again=beating)
            if beating:
                nodes = [self.vessels[name].heartbeat for name in up_to_date]
                await self._write(
                    {node: self._targets[node].heartbeat(beats) for node in nodes if node in self._targets}
                )
            await asyncio.sleep(POLL_S)

    async def _write_estimates(self, again: bool) -> list[str]:
        """Write the estimates that changed or, with `again`, all. Return the vessels whose quality nodes are right."""
        now = {name: self._statuses[name].estimates() for name in self.vessels}
        changed = {name: shown for name, shown in now.items() if again or shown is not self._written.get(name)}
        planned: list[tuple[str, WriteNodes, int, dict[str, ua.Variant]]] = []
        for name, shown in changed.items():
            live = {} if self._statuses[name].filled else {each.analyte: each for each in shown}
            for analyte, nodes in self.vessels[name].write.items():
                numbers = self._numbers(analyte, nodes, live.get(analyte))
                planned.append((name, nodes, live[analyte].quality if numbers else Quality.BAD, numbers))
        # A reader never sees a value under a better quality than its own: a lower quality is written before it,
        # and "good" after it.
        lowered = {nodes.quality: quality for _, nodes, quality, _ in planned if quality != Quality.GOOD}
        failed = await self._write_qualities(lowered)
        failed |= await self._write(
            {node: value for _, nodes, _, own in planned if nodes.quality not in failed for node, value in own.items()}
        )
        final = {nodes.quality: Quality.BAD if failed & own.keys() else quality for _, nodes, quality, own in planned}
        failed |= await self._write_qualities({node: each for node, each in final.items() if lowered.get(node) != each})
        self._written = now
        not_written = {name for name, nodes, _, _ in planned if nodes.quality in failed}
        return [name for name in changed if name not in not_written]

    def _numbers(self, analyte: str, nodes: WriteNodes, shown: CurrentEstimate | None) -> dict[str, ua.Variant]:
        """Return all of the estimate's numbers in the unit of plant.toml, or none if one cannot be written."""
        if shown is None or shown.value is None or not self._targets.keys() >= {nodes.quality, *nodes.numbers.values()}:
            return {}
        config = self.plant.estimated[analyte]
        units = shown.sensor.analytes[analyte], config.unit, config.molar_mass
        typed = {
            node: self._targets[node].number(converted(getattr(shown, part), *units))
            for part, node in nodes.numbers.items()
        }
        fitting = {node: value for node, value in typed.items() if value is not None}
        return fitting if len(fitting) == len(typed) else {}

    async def _write_qualities(self, qualities: dict[str, int]) -> set[str]:
        values = {node: self._targets[node].quality(each) for node, each in qualities.items() if node in self._targets}
        return await self._write(values) | (qualities.keys() - values.keys())

    async def _write(self, values: dict[str, ua.Variant]) -> set[str]:
        """Write values, and return the nodes that were not written."""
        failed = set(values)
        for nodes in self.session.chunks(list(values), "MaxNodesPerWrite"):
            if not self.allowed():
                break
            # Only the value is sent: some servers refuse a write that carries a status or a timestamp.
            requests = [
                ua.WriteValue(self._targets[node].node, ua.AttributeIds.Value, Value=ua.DataValue(values[node], None))
                for node in nodes
            ]
            try:
                results = await self.session.client.uaclient.write(ua.WriteParameters(requests))
            except UaStatusCodeError as error:
                results = [ua.StatusCode(error.code)] * len(nodes)
            for node, result in zip(nodes, results, strict=True):
                self.note(node, None if result.is_good() else f"cannot write: the server answers {status_name(result)}")
                failed -= {node} if result.is_good() else set()
        return failed

    async def sign_off(self) -> None:
        """Mark the values as bad, if the server still listens. If not, the heartbeat has stopped."""
        with suppress(Exception):
            async with time_limit(SIGN_OFF_S):
                await self._write_qualities(dict.fromkeys(self._quality_nodes, Quality.BAD))
