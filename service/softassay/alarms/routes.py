"""Alarms and their limits."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from softassay.alarms import queries as records
from softassay.alarms.limits import queries as limits
from softassay.api.context import Context, Ctx, Engineer, Operator
from softassay.api.fields import Body, Label, Number, Page, Paging, Reason
from softassay.common import times

router = APIRouter(tags=["alarms"])


class Alarm(BaseModel):
    id: str
    kind: records.Kind
    state: records.State = Field(description="Returned: its cause is gone, and nobody has acknowledged it.")
    source: str
    vessel: str | None = Field(description="Null where it concerns all vessels of the source.")
    analyte: str | None
    message: str
    action: str
    raised: datetime | None
    cleared: datetime | None
    shelved_until: datetime | None
    answered_by: str | None


class Shelving(Body):
    hours: Annotated[Number, Field(gt=0, le=168)]
    reason: Reason


class Limits(Body):
    """In the analyte's unit."""

    analyte: Label
    vessel: Label | None = Field(None, description="Left out: every vessel that has no limits of its own.")
    low: Number | None = None
    high: Number | None = None
    widest: Annotated[Number, Field(gt=0)] | None = Field(None, description="A wider interval asks for a sample.")
    dead_band: Annotated[Number, Field(ge=0)] = Field(0, description="How far back a value must come to clear.")
    delay_s: Annotated[Number, Field(ge=0, le=604_800)] = Field(60, description="How long a limit must be passed.")
    from_h: Annotated[Number, Field(ge=0)] = Field(0, description="The batch age from which they hold.")


class NewLimits(Limits):
    reason: Reason | None = None


class SetLimits(Limits):
    unit: str


def shown(context: Context, alarm: records.Alarm) -> Alarm:
    moments = {"raised": alarm.raised_at, "cleared": alarm.cleared_at, "shelved_until": alarm.shelved_until}
    words = {"state": alarm.state(times.now()), "action": records.ACTIONS[alarm.kind]}
    return Alarm.model_validate(vars(alarm) | words | {key: context.shown(time) for key, time in moments.items()})


def _limits(limit: limits.Limit) -> SetLimits:
    return SetLimits.model_validate(asdict(limit) | {"vessel": limit.vessel or None})


@router.get("/alarms")
async def list_alarms(
    context: Ctx, paging: Paging, closed: Annotated[bool, Query(description="Include the closed ones.")] = False
) -> Page[Alarm]:
    """Newest first."""
    if closed:
        found = await context.read(lambda db: records.listed(db, **paging.window))
    else:
        found = (await context.monitor.standing())[paging.cursor :]
    return paging.page([shown(context, alarm) for alarm in found])


@router.post("/alarms/{alarm}/acknowledge")
async def acknowledge(alarm: Label, context: Ctx, caller: Operator) -> Alarm:
    await context.monitor.save()
    return shown(context, await context.write(lambda db: records.acknowledge(db, records.find(db, alarm), caller.name)))


@router.post("/alarms/{alarm}/shelve")
async def shelve(alarm: Label, how: Shelving, context: Ctx, caller: Operator) -> Alarm:
    await context.monitor.save()
    return shown(
        context,
        await context.write(lambda db: records.shelve(db, records.find(db, alarm), how.hours, caller.name, how.reason)),
    )


@router.get("/alarms/limits")
async def list_limits(context: Ctx, paging: Paging) -> Page[SetLimits]:
    return paging.page([_limits(each) for each in (await context.read(limits.listed)).values()][paging.cursor :])


@router.put("/alarms/limits")
async def set_limits(new: NewLimits, context: Ctx, caller: Engineer) -> SetLimits:
    limit = limits.Limit(new.vessel or limits.EVERY_VESSEL, unit="", **new.model_dump(exclude={"reason", "vessel"}))
    return _limits(await context.write(lambda db: limits.put(db, context.plant, limit, caller.name, new.reason)))


@router.delete("/alarms/limits", status_code=204)
async def remove_limits(
    analyte: Label, context: Ctx, caller: Engineer, vessel: Label | None = None, reason: Reason | None = None
) -> None:
    await context.write(lambda db: limits.remove(db, vessel or limits.EVERY_VESSEL, analyte, caller.name, reason))
