"""Routes that list, acknowledge and shelve alarms."""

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

router = APIRouter(tags=["alarms"])
MonitorDep = Annotated[Monitor, provided(Monitor)]


class Shelving(Body):
    hours: Annotated[Number, Field(gt=0, le=168)]
    reason: Reason


@router.get("/alarms")
async def list_alarms(
    plant: PlantDep,
    store: StoreDep,
    monitor: MonitorDep,
    paging: Paging,
    closed: Annotated[bool, Query(description="Include the closed ones.")] = False,
) -> Page[Alarm]:
    """List alarms, newest first."""
    if closed:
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
