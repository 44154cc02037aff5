"""Retraining from the database."""

from datetime import datetime
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Row, select

from softassay.api.context import Context, Ctx, Engineer
from softassay.api.fields import Body, Id, Label, Page, Paging, Reason
from softassay.retraining import jobs
from softassay.retraining.training_set import Order, make_plan
from softassay.store.tables import trainings

router = APIRouter(tags=["models"])


class NewTraining(Body):
    """Whatever is left out is as in the name's newest version."""

    name: Label
    method: Label | None = None
    analytes: list[Label] | None = None
    inputs: list[Label] | None = None
    recipe: Label | None = None
    leave_out: dict[Label, Reason] = Field({}, description="Batches, each with its reason.")


class Preview(BaseModel):
    method: str
    analytes: list[str]
    inputs: list[str]
    batches: list[str]
    left_out: dict[str, str]


class Training(BaseModel):
    id: int
    order: NewTraining
    status: Literal["queued", "running", "foreground", "done", "failed"] = Field(
        description="Foreground: on a command line."
    )
    progress: float
    left_out: dict[str, str] = Field(description="Every stored batch that is not used, and why.")
    version: int | None
    message: str | None
    created: datetime | None
    created_by: str


def _shown(context: Context, row: Row[Any]) -> Training:
    return Training.model_validate(row._asdict() | {"created": context.shown(row.created_at)})


@router.post("/trainings", status_code=202)
async def order_training(new: NewTraining, context: Ctx, caller: Engineer) -> Training:
    """The new version runs in shadow wherever an earlier one is live."""
    order = Order(**new.model_dump())
    plan = await context.read(lambda db: make_plan(db, context.plant, order))
    return _shown(
        context, await context.write(lambda db: jobs.find(db, jobs.order_training(db, order, plan, caller.name)))
    )


@router.post("/trainings/preview")
async def preview_training(new: NewTraining, context: Ctx, _: Engineer) -> Preview:
    """What an order would train on. Nothing is stored."""
    plan = await context.read(lambda db: make_plan(db, context.plant, Order(**new.model_dump())))
    return Preview(
        method=plan.method,
        analytes=[each.name for each in plan.analytes],
        inputs=[each.name for each in plan.inputs],
        batches=[batch.name for batch in plan.chosen],
        left_out=plan.left_out,
    )


@router.get("/trainings")
async def list_trainings(context: Ctx, paging: Paging) -> Page[Training]:
    """Newest first."""
    query = select(trainings).order_by(trainings.c.id.desc()).limit(paging.limit + 1).offset(paging.cursor)
    return paging.page([_shown(context, row) for row in await context.read(lambda db: db.execute(query).all())])


@router.get("/trainings/{training}")
async def get_training(training: Id, context: Ctx) -> Training:
    return _shown(context, await context.read(lambda db: jobs.find(db, training)))
