"""A batch's conditions as the routes take and give them."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from softassay.api.fields import Label, Number
from softassay.batches.queries import StoredBatch
from softassay.config.plant import Plant
from softassay.store.conditions import Origin, StoredCondition
from softassay_models.features.conditions import MAX_CONDITIONS

GivenConditions = Annotated[
    dict[Label, Number | Label | None],
    Field(
        max_length=MAX_CONDITIONS,
        description='A number, a number with its unit such as "10 g/L", or a word. Null removes the condition.',
    ),
]


class Condition(BaseModel):
    name: str
    value: float | str | None = Field(description="Null, in the history, where the condition was removed.")
    unit: str | None
    origin: Origin = Field(description="A person outranks a file, a file the source, and the source a recipe.")
    entered: datetime | None
    entered_by: str
    reason: str | None
    known_h: float | None = Field(description="The age of the first frame that it affected. Null if there is none.")

    @classmethod
    def of(cls, row: StoredCondition, batch: StoredBatch, plant: Plant) -> "Condition":
        first = row.first_frame
        has_affected = first is not None and batch.started_at is not None and first <= batch.last
        return cls(
            name=row.name,
            value=row.value,
            unit=row.unit,
            origin=row.origin,
            entered=plant.local_time(row.entered_at),
            entered_by=row.entered_by,
            reason=row.reason,
            known_h=max(batch.age_h(first or 0), 0) if has_affected else None,
        )


class BatchConditions(BaseModel):
    items: list[Condition] = Field(description="The conditions as they stand, by name.")
    next: None = None
    history: list[Condition] = Field(description="Every value that was given, oldest first, outranked ones included.")
