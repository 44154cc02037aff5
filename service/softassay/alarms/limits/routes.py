"""Routes for alarm limits."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from softassay.alarms.limits import queries
from softassay.alarms.limits.queries import EVERY_VESSEL, Limit
from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Label, Number, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.config.plant import Plant

router = APIRouter(tags=["alarms"])


class Limits(Body):
    """The limits of one analyte, in its unit."""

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

    @classmethod
    def of(cls, plant: Plant, limit: Limit) -> "SetLimits":
        """Give a limit in the analyte's present unit, so that it means the same when it is sent back."""
        conversion = plant.for_display(limit.analyte, limit.unit)
        converted = {
            "unit": conversion.unit,
            "low": conversion.optional(limit.low),
            "high": conversion.optional(limit.high),
            "widest": None if limit.widest is None else limit.widest * conversion.scale,
            "dead_band": limit.dead_band * conversion.scale,
        }
        return cls.model_validate(asdict(limit) | converted | {"vessel": limit.vessel or None})


@router.get("/alarms/limits")
async def list_limits(plant: PlantDep, store: StoreDep, paging: Paging) -> Page[SetLimits]:
    found = list((await store.read(queries.list_limits)).values())
    return paging.page([SetLimits.of(plant, limit) for limit in found[paging.rows]])


@router.put("/alarms/limits")
async def set_limits(new: NewLimits, plant: PlantDep, store: StoreDep, caller: Engineer) -> SetLimits:
    limit = Limit(new.vessel or EVERY_VESSEL, unit="", **new.model_dump(exclude={"reason", "vessel"}))
    return SetLimits.of(plant, await store.write(lambda db: queries.put(db, plant, limit, caller.name, new.reason)))


@router.delete("/alarms/limits", status_code=204)
async def remove_limits(
    analyte: Label, store: StoreDep, caller: Engineer, vessel: Label | None = None, reason: Reason | None = None
) -> None:
    await store.write(lambda db: queries.remove(db, vessel or EVERY_VESSEL, analyte, caller.name, reason))
