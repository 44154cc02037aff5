"""The record of each training job, from its order to its stored model."""

import logging
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update
from sqlalchemy.exc import OperationalError

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import NotFound, UserError, cause_of
from softassay.config.plant import Plant
from softassay.retraining.fitting import Fitted, fit
from softassay.retraining.training_set import Order, Plan
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.store import tables
from softassay.store.home import Home
from softassay.store.tables import trainings
from softassay_models import progress
from softassay_models.data.card import METHOD_NAMES
from softassay_models.errors import DataError, ModelFileError

log = logging.getLogger(__name__)

POLL_S = 0.5
UNFINISHED = trainings.c.status.not_in(("done", "failed"))


def order_training(db: Connection, order: Order, plan: Plan, who: str, status: str = "queued") -> int:
    if plan.method not in METHOD_NAMES:
        raise UserError(f"there is no method {plan.method!r}; choose from {', '.join(METHOD_NAMES)}")
    row = {"order": asdict(order), "status": status, "progress": 0, "left_out": plan.left_out, "created_by": who}
    key: int = db.execute(
        insert(trainings).values(created_at=times.now(), **row).returning(trainings.c.id)
    ).scalar_one()
    audit.record(
        db,
        who,
        "training ordered",
        order.name,
        new={"method": plan.method, "batches": len(plan.chosen), "left out": order.leave_out},
    )
    return key


def find(db: Connection, key: int) -> Row[Any]:
    if row := db.execute(select(trainings).where(trainings.c.id == key)).first():
        return row
    raise NotFound(f"there is no training {key}")


def order_of(db: Connection, key: int) -> Order:
    return Order(**find(db, key).order)


def note(home: Home, key: int, **values: object) -> None:
    with home.database.writing() as db:
        db.execute(update(trainings).where(trainings.c.id == key, UNFINISHED).values(values))


def note_progress(home: Home, key: int, share: float) -> None:
    """Not worth losing the training for."""
    with suppress(OperationalError):
        note(home, key, progress=share)


def failure(error: Exception) -> str:
    """In the user's words. What was not foreseen is logged too."""
    if isinstance(error, OperationalError):
        return f"the database was not available ({cause_of(error)}); order the training again"
    if isinstance(error, UserError | DataError | ModelFileError):
        return str(error)
    log.error("a training failed", exc_info=error)
    return repr(error)


def finish(home: Home, key: int, outcome: Fitted | str) -> None:
    """Store the next version and run it in shadow wherever an earlier one is live, or record why there is none."""
    if isinstance(outcome, str):
        return note(home, key, status="failed", message=outcome)
    with home.database.writing() as db:
        if (job := find(db, key)).status == "done":  # A commit can succeed though its answer is lost.
            return
        stored = models.add(db, job.order["name"], outcome.content, job.created_by)
        notes = _shadow(db, home.plant, stored, job.created_by)
        done = {"status": "done", "progress": 1, "left_out": outcome.left_out, "version": stored.version}
        db.execute(update(trainings).where(trainings.c.id == key).values(message=notes, **done))


def do_training(home: Home, key: int, order: Order) -> None:
    """In this process."""
    noted_at = 0.0

    def watch(share: float) -> None:
        nonlocal noted_at
        if time.monotonic() - noted_at > POLL_S:
            note_progress(home, key, share)
            noted_at = time.monotonic()

    try:
        with progress.also(watch):
            finish(home, key, fit(home.database, home.plant, order))
    except KeyboardInterrupt:
        finish(home, key, "it was stopped by hand")
        raise
    except Exception as error:
        finish(home, key, failure(error))
        raise


def _shadow(db: Connection, plant: Plant, stored: models.Stored, who: str) -> str:
    notes, names = [], {*stored.card.input_names, *stored.card.analyte_names}
    for live in sensors.listed(db, tables.models.c.name == stored.name, tables.sensors.c.mode == "live"):
        bindings = {key: bound.name for key, bound in (live.inputs | live.outputs).items() if key in names}
        # A unit that could not be checked was confirmed for the same tag when the live version was deployed.
        confirmed = names <= bindings.keys()
        try:
            with db.begin_nested():
                sensors.deploy(db, plant, live.vessel, stored, who, "shadow", bindings, confirmed, live.correction)
            notes.append(f"in shadow on {live.vessel}")
        except UserError as error:
            notes.append(f"not deployed on {live.vessel}: {error}")
    return "; ".join(notes)
