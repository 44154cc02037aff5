"""Routes that list, acknowledge, shelve and unshelve alarms."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from softassay.alarms import queries
from softassay.alarms.monitor import Monitor
from softassay.alarms.schemas import Alarm
from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Body, Label, Number, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.common import times

router = APIRouter(tags=["alarms"])
MonitorDep = Annotated[Monitor, provided(Monitor)]


class Shelving(Body):
    hours: Annotated[Number, Field(gt=0, le=168)]
    reason: Reason


class Unshelving(Body):
    reason: Reason | None = None


@router.get("/alarms")
async def list_alarms(
    plant: PlantDep,
    store: StoreDep,
    monitor: MonitorDep,
    paging: Paging,
    closed: Annotated[bool, Query(description="Include the closed ones.")] = False,
    batch: Annotated[Label | None, Query(description="Only this batch's, and its server's while it ran.")] = None,
) -> Page[Alarm]:
    """List alarms, newest first."""
    if batch is not None:
        stored = await store.read(lambda db: batches.find(db, batch))
        vessel = plant.vessels.get(stored.vessel or "")
        its_own = await store.read(lambda db: queries.of_batch(db, stored, vessel.source if vessel else None))
        found = [alarm for alarm in its_own if closed or alarm.state(times.now()) != "closed"][paging.rows]
    elif closed:
        found = await store.read(lambda db: queries.list_alarms(db, paging.rows))
    else:
        found = (await monitor.open_alarms())[paging.rows]
    return paging.page([Alarm.of(alarm, plant) for alarm in found])


@router.post("/alarms/{alarm}/acknowledge")
async def acknowledge(alarm: Label, plant: PlantDep, store: StoreDep, monitor: MonitorDep, caller: Operator) -> Alarm:
    await monitor.save()
    return Alarm.of(await store.write(lambda db: queries.acknowledge(db, queries.find(db, alarm), caller.name)), plant)


@router.post("/alarms/{alarm}/shelve")
async def shelve(
    alarm: Label, how: Shelving, plant: PlantDep, store: StoreDep, monitor: MonitorDep, caller: Operator
) -> Alarm:
    await monitor.save()
    shelved = await store.write(
        lambda db: queries.shelve(db, queries.find(db, alarm), how.hours, caller.name, how.reason)
    )
    return Alarm.of(shelved, plant)


@router.post("/alarms/{alarm}/unshelve")
async def unshelve(
    alarm: Label, plant: PlantDep, store: StoreDep, monitor: MonitorDep, caller: Operator, why: Unshelving | None = None
) -> Alarm:
    """Undo the shelving of an alarm."""
    await monitor.save()
    reason = why.reason if why else None
    return Alarm.of(
        await store.write(lambda db: queries.unshelve(db, queries.find(db, alarm), caller.name, reason)), plant
    )
