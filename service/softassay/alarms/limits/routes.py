"""Routes for alarm limits."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from softassay.alarms.limits import editing, queries
from softassay.alarms.limits.limit import EVERY_VESSEL, Bound, Limit
from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Label, Number, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer

router = APIRouter(tags=["alarms"])


class WhichLimits(Body):
    analyte: Label
    vessel: Label | None = Field(None, description="Left out: every vessel.")


class Limits(WhichLimits):
    """The limits of one analyte, in its unit. Where a vessel's is null, the one for every vessel holds."""

    low: Number | None = None
    high: Number | None = None
    widest: Annotated[Number, Field(gt=0)] | None = Field(None, description="A wider interval asks for a sample.")
    dead_band: Annotated[Number, Field(ge=0)] = Field(
        Limit.dead_band, description="How far back a value must come to clear."
    )
    delay_s: Annotated[Number, Field(ge=0, le=604_800)] = Field(
        Limit.delay_s, description="How long a limit must be passed."
    )
    from_h: Annotated[Number, Field(ge=0)] = Field(Limit.from_h, description="The batch age from which they hold.")
    off: list[Bound] = Field([], max_length=3, description="Limits for every vessel that do not hold on this one.")


class NewLimits(Limits):
    reason: Reason | None = None


class Restoring(WhichLimits):
    reason: Reason | None = None


class SetLimits(Limits):
    unit: str

    @classmethod
    def of(cls, limit: Limit) -> "SetLimits":
        return cls.model_validate(asdict(limit) | {"vessel": limit.vessel or None})


@router.get("/alarms/limits")
async def list_limits(
    plant: PlantDep,
    store: StoreDep,
    paging: Paging,
    removed: Annotated[bool, Query(description="List those that were removed and can be restored.")] = False,
) -> Page[SetLimits]:
    """List limits in their analytes' present units, so that they mean the same when they are sent back."""
    found = list((await store.read(queries.list_removed if removed else queries.list_limits)).values())
    return paging.page([SetLimits.of(limit.in_present_unit(plant)) for limit in found[paging.rows]])


@router.put("/alarms/limits")
async def set_limits(new: NewLimits, plant: PlantDep, store: StoreDep, caller: Engineer) -> SetLimits:
    """Set limits. A field that is left out stays as it is, and null takes a limit away."""
    vessel = new.vessel or EVERY_VESSEL
    changes = new.model_dump(exclude_unset=True, exclude={"analyte", "vessel", "reason"})
    return SetLimits.of(
        await store.write(lambda db: editing.change(db, plant, vessel, new.analyte, changes, caller.name, new.reason))
    )


@router.delete("/alarms/limits", status_code=204)
async def remove_limits(
    analyte: Label,
    plant: PlantDep,
    store: StoreDep,
    caller: Engineer,
    vessel: Label | None = None,
    reason: Reason | None = None,
) -> None:
    await store.write(lambda db: editing.remove(db, plant, vessel or EVERY_VESSEL, analyte, caller.name, reason))


@router.post("/alarms/limits/restore")
async def restore_limits(which: Restoring, plant: PlantDep, store: StoreDep, caller: Engineer) -> SetLimits:
    """Undo the removal of limits."""
    vessel = which.vessel or EVERY_VESSEL
    return SetLimits.of(
        await store.write(lambda db: editing.restore(db, plant, vessel, which.analyte, caller.name, which.reason))
    )
