"""The long part of a training job. It only reads the database, so however slowly it runs, it holds up no writer."""

from dataclasses import dataclass

from softassay.config.plant import Plant
from softassay.retraining.training_set import Order, load_batch, make_plan
from softassay.store.database import Database
from softassay_models import modelfile


@dataclass(frozen=True)
class Fitted:
    content: bytes
    left_out: dict[str, str]


def fit(database: Database, plant: Plant, order: Order) -> Fitted:
    from softassay_models.training import Options, train

    with database.reading() as db:
        plan = make_plan(db, plant, order)
        material = [load_batch(db, plan, batch) for batch in plan.chosen]
    model = train(material, plan.inputs, plan.analytes, plan.method, Options(age=plan.uses_age))
    return Fitted(modelfile.dumps(model), plan.left_out)
