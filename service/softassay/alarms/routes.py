"""Routes that list, acknowledge and shelve alarms."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from softassay.alarms import alarm as domain
from softassay.alarms import queries
from softassay.alarms.monitor import Monitor
from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Body, Label, Number, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Operator
from softassay.common import times
from softassay.config.plant import Plant

router = APIRouter(tags=["alarms"])
MonitorDep = Annotated[Monitor, provided(Monitor)]


class Alarm(BaseModel):
    id: str
    kind: domain.Kind
    state: domain.State = Field(description="Returned: its cause is gone, and nobody has acknowledged it.")
    source: str
    vessel: str | None = Field(description="Null where it concerns all vessels of the source.")
    analyte: str | None
    message: str
    action: str
    raised: datetime | None
    cleared: datetime | None
    shelved_until: datetime | None
    answered_by: str | None

    @classmethod
    def of(cls, alarm: domain.Alarm, plant: Plant) -> "Alarm":
        derived = {
            "state": alarm.state(times.now()),
            "action": domain.ACTIONS[alarm.kind],
            "raised": plant.local_time(alarm.raised_at),
            "cleared": plant.local_time(alarm.cleared_at),
            "shelved_until": plant.local_time(alarm.shelved_until),
        }
        return cls.model_validate(vars(alarm) | derived)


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
