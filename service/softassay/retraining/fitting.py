"""The long part of a training job. It only reads the database, so however slowly it runs, it holds up no writer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from softassay.config.plant import Plant
from softassay.retraining.order import Order
from softassay.retraining.planning import Plan, make_plan
from softassay.retraining.training_set import load_batch
from softassay.store.database import Database
from softassay_models import modelfile

if TYPE_CHECKING:
    from softassay_models.training import Options


@dataclass(frozen=True)
class Fitted:
    """A model file, and why each stored batch that it was not trained on was left out."""

    content: bytes
    left_out: dict[str, str]


def training_options(plan: Plan, order: Order) -> "Options":
    from softassay_models.training import Options

    return Options(
        age=plan.uses_age,
        keep_suspect_assays=order.keep_suspect_assays,
        condition_units=plan.conditions.units,
        exclusions=plan.exclusions,
        spectral_range=plan.probe.range if plan.probe else None,
    )


def fit(database: Database, plant: Plant, order: Order) -> Fitted:
    from softassay_models.training import train

    with database.reading() as db:
        plan = make_plan(db, plant, order)
        batches = [load_batch(db, plan, batch) for batch in plan.chosen]
    model = train(batches, plan.inputs, plan.analytes, plan.method, training_options(plan, order))
    return Fitted(modelfile.dumps(model), plan.left_out)
