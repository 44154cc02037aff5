"""Routes for a batch's conditions, and for those that sensors need."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES
from softassay.api.fields import Body, Label, OptionalId, Reason
from softassay.api.paging import Page
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.batches.conditions import entry
from softassay.batches.conditions.schemas import BatchConditions, Condition, GivenConditions
from softassay.config.plant import Plant
from softassay.lab.exports import conditions_csv
from softassay.preparation.names import find_name, look_up
from softassay.preparation.stored_conditions import recipe_defaults
from softassay.sensors import conditions as sensor_conditions
from softassay.sensors import queries as sensors
from softassay.store import conditions

router = APIRouter(tags=["conditions"])


class NewConditions(Body):
    conditions: GivenConditions
    reason: Reason | None = Field(None, description="Needed to change or remove a value.")


class NeededCondition(BaseModel):
    name: str = Field(description="As the plant spells it.")
    unit: str | None
    words: list[str] = Field(description="The words seen in training. Empty for a number.")
    low: float | None = Field(description="With `high`, the range seen in training.")
    high: float | None
    from_source: bool = Field(description="Whether plant.toml takes it from the vessel's source.")
    default: float | str | None = Field(description="The default of the recipe that was asked for.")
    default_unit: str | None


def _all_of_batch(db: Connection, plant: Plant, name: str) -> BatchConditions:
    batch = batches.find(db, name)
    rows = conditions.of_batch(db, batch.id)
    standing = sorted(conditions.standing(rows), key=lambda row: row.name)
    return BatchConditions(
        items=[Condition.of(row, batch, plant) for row in standing],
        history=[Condition.of(row, batch, plant) for row in rows],
    )


@router.get("/batches/{batch:path}/conditions", response_model=BatchConditions, responses=FILE_RESPONSES)
async def list_conditions(
    batch: Label, plant: PlantDep, store: StoreDep, format: Literal["json", "csv"] = "json", sensor: OptionalId = None
) -> Response | BatchConditions:
    """List the batch's conditions. The CSV is for `softassay predict`; with `sensor`, in its model's terms."""

    def export(db: Connection) -> str:
        binding = None if sensor is None else sensor_conditions.binding_of(db, sensors.find(db, sensor))
        return conditions_csv(db, batches.find(db, batch), binding)

    if format == "csv":
        return Response(await store.read(export), media_type="text/csv")
    return await store.read(lambda db: _all_of_batch(db, plant, batch))


@router.post("/batches/{batch:path}/conditions")
async def enter_conditions(
    batch: Label, new: NewConditions, plant: PlantDep, store: StoreDep, caller: Operator
) -> BatchConditions:
    """Enter, correct or remove conditions, all or none. Others stay as they are. Answer with all that are stored."""
    await store.change(
        lambda db: entry.enter(db, plant, batches.find(db, batch), new.conditions, caller.name, new.reason)
    )
    return await store.read(lambda db: _all_of_batch(db, plant, batch))


@router.get("/conditions")
async def list_needed_conditions(
    plant: PlantDep, store: StoreDep, vessel: Label | None = None, recipe: Label | None = None
) -> Page[NeededCondition]:
    """List the conditions that the running sensors were trained with: those on one vessel, or all."""
    from_source = {} if vessel is None else plant.vessel(vessel).conditions
    defaults = {record.name: record for record in recipe_defaults(plant, recipe)}
    items = []
    for needed in await store.read(lambda db: sensor_conditions.needed_on(db, vessel)):
        default = look_up(needed.name, defaults)
        items.append(
            NeededCondition(
                name=needed.name,
                unit=needed.unit,
                words=list(needed.words),
                low=needed.low,
                high=needed.high,
                from_source=find_name(needed.name, from_source) is not None,
                default=default.value if default else None,
                default_unit=default.unit if default else None,
            )
        )
    return Page(items=items, next=None)
