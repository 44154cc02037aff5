"""Routes for retraining from the database."""

from collections import Counter
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field, FiniteFloat

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Id, Label, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.config.plant import Plant
from softassay.retraining import jobs, queries
from softassay.retraining.order import Order
from softassay.retraining.planning import draft_plan, make_plan

router = APIRouter(tags=["models"])


class NewTraining(Body):
    """What to train. Whatever is left out is as in the name's newest version."""

    name: Label
    method: Label | None = None
    analytes: list[Label] | None = None
    inputs: list[Label] | None = Field(None, description="With spectra, an empty list means no tags.")
    recipe: Label | None = None
    leave_out: dict[Label, Reason] = Field(
        {}, description="Batches, each with its reason. They stay out of later trainings too; see `/exclusions`."
    )
    batches: Annotated[list[Label], Field(min_length=1, max_length=10_000)] | None = Field(
        None, description="Train on exactly these, or refuse. Default: all that can be used."
    )
    new: bool = Field(False, description="Refuse a name that a model has already, in any letter case.")
    keep_suspect_assays: bool = Field(False, description="Use even the assays that look like typing errors.")
    use_spectra: bool | None = Field(None, description="A new model uses them if most batches have them.")
    probe: Label | None = Field(None, description="Whose spectra to use.")
    spectral_range: Annotated[list[FiniteFloat], Field(max_length=2)] | None = Field(
        None, description="Its two ends, on the probe's axis. An empty list leaves the range to the training."
    )


class Preview(BaseModel):
    method: str
    analytes: list[str]
    inputs: list[str]
    candidates: int = Field(description="How many batches could be used if they had the inputs.")
    offered_inputs: dict[str, int] = Field(description="Each with the number of candidates that have it.")
    probe: str | None = Field(description="Null if no spectra are used.")
    spectral_range: tuple[float, float] | None
    offered_probes: dict[str, int] = Field(description="Each with the number of candidates that have its spectra.")
    conditions: dict[str, int] = Field(description="Each with the number of batches that have it.")
    batches: list[str] = Field(description="Empty if no candidate has all the inputs.")
    left_out: dict[str, str]


class Training(BaseModel):
    id: int
    order: NewTraining
    status: queries.Status = Field(description="Foreground: it runs on a command line.")
    progress: float
    left_out: dict[str, str] = Field(description="Every stored batch that is not used, and why.")
    version: int | None
    message: str | None
    created: datetime | None
    created_by: str
    cancelled_by: str | None = Field(description="The status of a cancelled training is `failed`.")

    @classmethod
    def of(cls, job: queries.TrainingJob, plant: Plant) -> "Training":
        order = {name: getattr(job.order, name) for name in NewTraining.model_fields}
        return cls.model_validate(vars(job) | {"order": order, "created": plant.local_time(job.created_at)})


@router.post("/trainings", status_code=202)
async def order_training(new: NewTraining, plant: PlantDep, store: StoreDep, caller: Engineer) -> Training:
    """Queue a training. The new version will run in shadow wherever an earlier one is live."""
    order = Order(**new.model_dump())
    plan = await store.read(lambda db: make_plan(db, plant, order))
    return Training.of(await store.write(lambda db: jobs.order_training(db, order, plan, caller.name)), plant)


@router.post("/trainings/preview")
async def preview_training(new: NewTraining, plant: PlantDep, store: StoreDep, _: Engineer) -> Preview:
    """Say what an order would train on. Nothing is stored."""
    plan = await store.read(lambda db: draft_plan(db, plant, Order(**new.model_dump())))
    return Preview(
        method=plan.method,
        analytes=[each.name for each in plan.analytes],
        inputs=[each.name for each in plan.inputs],
        candidates=plan.candidates,
        offered_inputs=dict(plan.offered_inputs),
        probe=plan.probe.name if plan.probe else None,
        spectral_range=plan.probe.range if plan.probe else None,
        offered_probes=dict(plan.offered_probes),
        conditions=Counter(name for own in plan.condition_values.values() for name in own),
        batches=[batch.name for batch in plan.chosen],
        left_out=plan.left_out,
    )


@router.get("/trainings")
async def list_trainings(plant: PlantDep, store: StoreDep, paging: Paging) -> Page[Training]:
    """List trainings, newest first."""
    found = await store.read(lambda db: queries.list_jobs(db, paging.rows))
    return paging.page([Training.of(job, plant) for job in found])


@router.get("/trainings/{training}")
async def get_training(training: Id, plant: PlantDep, store: StoreDep) -> Training:
    return Training.of(await store.read(lambda db: queries.find(db, training)), plant)


@router.post("/trainings/{training}/cancel")
async def cancel_training(training: Id, plant: PlantDep, store: StoreDep, caller: Engineer) -> Training:
    """Stop a training that waits or runs, on a command line too. It stores no model."""
    return Training.of(await store.write(lambda db: jobs.cancel(db, training, caller.name)), plant)
