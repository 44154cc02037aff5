"""The life of a training job, from its order to its stored model."""

import logging
import time
from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from softassay.audit import queries as audit
from softassay.common.errors import UserError, cause_of
from softassay.common.wording import counted, first_few
from softassay.config.plant import Plant
from softassay.retraining import queries
from softassay.retraining.fitting import Fitted, fit
from softassay.retraining.order import Order
from softassay.retraining.planning import Plan
from softassay.retraining.queries import Status, TrainingJob
from softassay.sensors import queries as sensors
from softassay.sensors.deployment import deploy
from softassay.sensors.models import queries as models
from softassay.store.home import Home
from softassay_models import progress
from softassay_models.data.card import METHOD_NAMES
from softassay_models.errors import DataError, ModelFileError

log = logging.getLogger(__name__)
POLL_S = 0.5
NOT_DEPLOYED = "no earlier version is live, so it runs nowhere yet"


def order_training(db: Connection, order: Order, plan: Plan, who: str, status: Status = "queued") -> TrainingJob:
    if plan.method not in METHOD_NAMES:
        raise UserError(f"there is no method {plan.method!r}; choose from {', '.join(METHOD_NAMES)}")
    job = queries.add(db, order, status, plan.left_out, who)
    ordered = {"method": plan.method, "batches": len(plan.chosen), "left out": order.leave_out}
    audit.record(db, who, "training ordered", order.name, new=ordered)
    return job


def update_job(home: Home, job_id: int, **values: object) -> None:
    with home.database.writing() as db:
        queries.update_unfinished(db, job_id, **values)


def record_progress(home: Home, job_id: int, share: float) -> None:
    """Store how far a job is. A database outage is ignored, since this is not worth losing the training for."""
    with suppress(OperationalError):
        update_job(home, job_id, progress=share)


def describe_failure(error: Exception) -> str:
    """Say for the user why a training failed. An error that was not foreseen is logged too."""
    if isinstance(error, OperationalError):
        return f"the database was not available ({cause_of(error)}); order the training again"
    if isinstance(error, UserError | DataError | ModelFileError):
        return str(error)
    log.error("a training failed", exc_info=error)
    return repr(error)


def finish(home: Home, job_id: int, outcome: Fitted | str) -> None:
    """Store the next version and run it in shadow wherever an earlier one is live, or record why there is none."""
    if isinstance(outcome, str):
        return update_job(home, job_id, status="failed", message=outcome)
    with home.database.writing() as db:
        # An earlier attempt may have been committed though its answer was lost.
        if (job := queries.find(db, job_id)).status != "done":
            model = models.add(db, job.order.name, outcome.content, job.created_by)
            message = _deploy_in_shadow(db, home.plant, model, job.created_by)
            if suspects := model.card.suspect_assays:
                message = (
                    f"{message or NOT_DEPLOYED}. Left out {counted(len(suspects), 'suspect assay')}: "
                    f"{first_few(suspects)}. Correct or accept each, or train again and keep suspect assays"
                )
            queries.mark_done(db, job_id, model.version, outcome.left_out, message)


def train_here(home: Home, job: TrainingJob) -> None:
    """Do a job in this process, as the command line does."""
    recorded_at = 0.0

    def watch(share: float) -> None:
        nonlocal recorded_at
        if time.monotonic() - recorded_at > POLL_S:
            record_progress(home, job.id, share)
            recorded_at = time.monotonic()

    try:
        with progress.also(watch):
            finish(home, job.id, fit(home.database, home.plant, job.order))
    except KeyboardInterrupt:
        finish(home, job.id, "it was stopped by hand")
        raise
    except Exception as error:
        finish(home, job.id, describe_failure(error))
        raise


def _deploy_in_shadow(db: Connection, plant: Plant, model: models.ModelVersion, who: str) -> str:
    """Run the new version beside each live one of its name, and say what came of that."""
    results, names = [], {*model.card.input_names, *model.card.analyte_names}
    for live in sensors.list_sensors(db, model=model.name, modes=["live"]):
        plant_names = {name: binding.name for name, binding in (live.inputs | live.outputs).items() if name in names}
        # A unit that cannot be checked was confirmed for the same tag when the live version was deployed.
        confirmed = names <= plant_names.keys()
        try:
            with db.begin_nested():
                deploy(db, plant, live.vessel, model, who, "shadow", plant_names, confirmed, live.correction)
            results.append(f"in shadow on {live.vessel}")
        except UserError as error:
            results.append(f"not deployed on {live.vessel}: {error}")
    return "; ".join(results)
