"""The life of a training job, from its order to its stored model."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from softassay.audit import queries as audit
from softassay.batches.exclusions import entry as exclusions
from softassay.common import times
from softassay.common.errors import Conflict, UserError, cause_of
from softassay.common.wording import counted, first_few
from softassay.config.exclusions import StatedExclusion
from softassay.config.loading import validated
from softassay.retraining import foreground, queries
from softassay.retraining.fitting import Fitted, fit
from softassay.retraining.order import Order
from softassay.retraining.planning import Plan, refuse_used_name
from softassay.retraining.queries import Status, TrainingJob
from softassay.sensors.deployment import deploy_beside_live
from softassay.sensors.models import queries as models
from softassay.store.home import Home
from softassay_models.data.card import METHOD_NAMES
from softassay_models.errors import DataError, ModelFileError

log = logging.getLogger(__name__)
POLL_S = 0.5
NOT_DEPLOYED = "no earlier version was live, so this training did not deploy it"


def order_training(db: Connection, order: Order, plan: Plan, who: str, status: Status = "queued") -> TrainingJob:
    """Store a job with the plan's batches and inputs, and keep the batches that it leaves out from later ones too."""
    if plan.method not in METHOD_NAMES:
        raise UserError(f"there is no method {plan.method!r}; choose from {', '.join(METHOD_NAMES)}")
    if order.new:
        refuse_used_name(order.name, [job.order.name for job in queries.unfinished(db)])
    for name, reason in order.leave_out.items():
        exclusions.exclude(db, validated(StatedExclusion, name, {"batch": name, "reason": reason}), who)
    settled = replace(
        order,
        inputs=[each.name for each in plan.inputs],
        batch_ids=[each.id for each in plan.chosen],
        use_spectra=plan.probe is not None,
        probe=plan.probe.name if plan.probe else None,
        spectral_range=list(plan.probe.range or ()) if plan.probe else None,
    )
    job = queries.add(db, settled, status, plan.left_out, who)
    ordered = {"method": plan.method, "batches": len(plan.chosen), "left out": order.leave_out}
    if plan.probe:
        ordered["spectra"] = plan.probe.name
    audit.record(db, who, "training ordered", order.name, new=ordered)
    return job


def cancel(db: Connection, job_id: int, who: str) -> TrainingJob:
    """End a job, so that it stores no model. Whatever runs it stops when it next looks at the job."""
    job = queries.find(db, job_id)
    if job.cancelled_by:
        return job
    if job.status in ("done", "failed"):
        raise Conflict(f"training {job_id} has already ended, so it cannot be cancelled")
    queries.update_unfinished(db, job_id, status="failed", cancelled_by=who, message=f"it was cancelled by {who}")
    audit.record(db, who, "training cancelled", job.order.name, old={"ordered by": job.created_by})
    return queries.find(db, job_id)


def is_cancelled(home: Home, job_id: int) -> bool:
    """Say whether the job was cancelled. While the database cannot be reached, the answer is no."""
    with suppress(OperationalError), home.database.reading() as db:
        return queries.find(db, job_id).cancelled_by is not None
    return False


def update_job(home: Home, job_id: int, **values: object) -> None:
    with home.database.writing() as db:
        queries.update_unfinished(db, job_id, **values)


def record_progress(home: Home, job_id: int, share: float) -> None:
    """Store how far a job is. A database outage is ignored, since this is not worth losing the training for."""
    with suppress(OperationalError):
        update_job(home, job_id, progress=share, heartbeat_at=times.now())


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
        if (job := queries.find(db, job_id)).status == "done" or job.cancelled_by:
            return None
        earlier = models.list_keys(db)
        if job.order.new:
            refuse_used_name(job.order.name, [key.name for key in earlier])
        model = models.add(db, job.order.name, outcome.content, job.created_by)
        if model.id in {key.id for key in earlier}:
            message = "the result is the same as that version, so no new one was added"
        else:
            message = deploy_beside_live(db, home.plant, model, job.created_by)
        if suspects := model.card.suspect_assays:
            message = (
                f"{message or NOT_DEPLOYED}. Left out {counted(len(suspects), 'suspect assay')}: "
                f"{first_few(suspects)}. Correct or accept each, or train again and keep suspect assays"
            )
        return queries.mark_done(db, job_id, model.version, outcome.left_out, message)


def train_here(home: Home, job: TrainingJob) -> None:
    """Do a job in this process, as the command line does. Raises UserError if it is cancelled meanwhile."""
    record, cancelled = partial(record_progress, home, job.id), partial(is_cancelled, home, job.id)
    try:
        with foreground.sigterm_as_interrupt(), foreground.heartbeat(record, cancelled, POLL_S):
            finish(home, job.id, fit(home.database, home.plant, job.order))
    except KeyboardInterrupt:
        finish(home, job.id, "it was stopped by hand")
        raise
    except Exception as error:
        finish(home, job.id, describe_failure(error))
        raise
    if cancelled():
        raise UserError(foreground.CANCELLED)
