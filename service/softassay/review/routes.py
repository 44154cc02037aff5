"""The route that reviews what a training would learn from."""

from dataclasses import dataclass

from fastapi import APIRouter, Response
from pydantic import TypeAdapter

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.auth.permissions import Engineer
from softassay.common.errors import TooLarge
from softassay.common.processes import JobFailed, run_bounded
from softassay.retraining.fitting import training_options
from softassay.retraining.order import Order
from softassay.retraining.routes import NewTraining
from softassay.review.stored import StoredData, read_stored
from softassay_models.review.result import Review

router = APIRouter(tags=["models"])

MAX_SECONDS, MAX_MEMORY = 300, 4 << 30


@dataclass(frozen=True)
class TrainingReview(Review):
    """A review in the model's names. `plant_names` has those by which `/exclusions` knows its tags and analytes."""

    plant_names: dict[str, str]


def _answer(data: StoredData, order: Order) -> bytes:
    """Run in a worker, which also writes the JSON, since the curves make it long."""
    from softassay_models.review.reviewing import review

    plan, options = data.plan, training_options(data.plan, order)
    found = review(data.batches, data.recorded, plan.inputs, plan.analytes, options, data.earlier)
    names = {each.name: plan.plant_names.get(each.name, each.name) for each in (*plan.inputs, *plan.analytes)}
    return TypeAdapter(TrainingReview).dump_json(TrainingReview(**vars(found), plant_names=names))


@router.post("/trainings/review", response_model=TrainingReview)
async def review_training(new: NewTraining, plant: PlantDep, store: StoreDep, _: Engineer) -> Response:
    """Show what an order would learn from, and what looks wrong in it. Nothing is stored."""
    order = Order(**new.model_dump())
    data = await store.read(lambda db: read_stored(db, plant, order))
    try:
        answer = await run_bounded(_answer, data, order, seconds=MAX_SECONDS, memory=MAX_MEMORY)
    except JobFailed as failure:
        raise TooLarge(f"the review was stopped, because {failure}; choose fewer batches or inputs") from None
    return Response(answer, media_type="application/json")
