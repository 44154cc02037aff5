"""Every vessel's present state as JSON."""

from typing import Any, NamedTuple

from pydantic_core import to_json

from softassay.api.transactions import Transactions
from softassay.config.plant import Plant
from softassay.lab.assays.latest import LatestAssay, LatestAssayReader
from softassay.live.runtime import Runtime
from softassay.live.status import CurrentEstimate
from softassay.vessels.batch_names import BatchNames
from softassay_models.data.estimates import QUALITY_NAMES


class _Encoded(NamedTuple):
    """A vessel's JSON, with what it was made from."""

    estimates: list[CurrentEstimate]
    assays: list[LatestAssay]
    batch_name: str | None
    last_reading: int | None
    json: bytes


def _in_plant_unit(plant: Plant, estimate: CurrentEstimate) -> dict[str, Any]:
    """Return the estimate's unit and, if its sensor has another one than plant.toml, its converted numbers."""
    unit, config = estimate.sensor.analytes[estimate.analyte], plant.estimated.get(estimate.analyte)
    if config and config.unit == unit:
        return {"unit": unit}
    conversion = plant.for_display(estimate.analyte, unit)
    numbers = {part: conversion.optional(getattr(estimate, part)) for part in ("value", "lower", "upper")}
    return numbers | {"unit": conversion.unit}


def last_reading(runtime: Runtime, vessel: str) -> int | None:
    """Return the time of a vessel's newest pushed reading, or else of its last frame."""
    state = runtime.vessels.states.get(vessel)
    return (runtime.journal.newest_reading(state) if state else None) or runtime.status.vessels[vessel].time


class Overview:
    """Encodes each vessel once for all who watch, and again only when it changes."""

    def __init__(self, runtime: Runtime, store: Transactions) -> None:
        self._runtime, self._assay_reader = runtime, LatestAssayReader(runtime.plant)
        self._assays = store.cache(lambda db: self._assay_reader.read(db))
        self._batch_names = BatchNames(runtime, store)
        self._encoded: dict[str, _Encoded] = {}
        runtime.on_change.append(self._change_plant)

    def _change_plant(self, plant: Plant) -> None:
        self._assay_reader, self._encoded = LatestAssayReader(plant), {}
        self._assays.expire()

    async def revision(self) -> int:
        """Return a number that rises whenever a person changes anything."""
        return (await self._assays.get()).revision

    async def vessels(self, names: list[str] | None = None) -> dict[str, bytes]:
        """Return these vessels, or all, as JSON of VesselNow. An unchanged one is the same object as before."""
        await self._runtime.writer.give_way()
        by_batch, found = (await self._assays.get()).by_batch, {}
        await self._batch_names.update(names or list(self._runtime.plant.vessels), await self.revision())
        for name in names or self._runtime.plant.vessels:
            if (status := self._runtime.status.vessels.get(name)) is None:
                continue  # A changed plant.toml was applied during the wait.
            batch = status.current_batch
            estimates, assays = status.estimates(), by_batch.get(batch.id, []) if batch else []
            encoded = self._encoded.get(name)
            batch_name = self._batch_names.of(batch) if batch else None
            newest = last_reading(self._runtime, name)
            if (
                encoded is None
                or encoded.estimates is not estimates
                or encoded.assays != assays
                or encoded.batch_name != batch_name
                or encoded.last_reading != newest
            ):
                json = to_json(self._describe(name, assays))
                encoded = self._encoded[name] = _Encoded(estimates, assays, batch_name, newest, json)
            found[name] = encoded.json
        return found

    def _describe(self, name: str, assays: list[LatestAssay]) -> dict[str, Any]:
        """Build a VesselNow as a plain dictionary, which is several times faster for a large plant."""
        plant, status = self._runtime.plant, self._runtime.status.vessels[name]
        running = None
        if batch := status.current_batch:
            running = {
                "id": batch.id,
                "name": self._batch_names.of(batch),
                "recipe": batch.recipe,
                "start": plant.local_time(batch.started_at),
                "time_h": status.age_h,
            }
        # In the order of plant.toml, so that a promotion moves no row of a tile.
        positions = {analyte: position for position, analyte in enumerate(plant.estimated)}
        estimates = [
            estimate._asdict()
            | _in_plant_unit(plant, estimate)
            | {
                "quality": QUALITY_NAMES[estimate.quality],
                "sensor": estimate.sensor.id,
                "model": estimate.sensor.name,
                "version": estimate.sensor.version,
            }
            for estimate in sorted(status.estimates(), key=lambda each: positions.get(each.analyte, len(positions)))
        ]
        return {
            "name": name,
            "source": plant.vessels[name].source,
            "problem": status.link_problem,
            "time": plant.local_time(status.time),
            "last_reading": plant.local_time(last_reading(self._runtime, name)),
            "batch": running,
            "estimates": estimates,
            "assays": assays,
        }
