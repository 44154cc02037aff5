"""The record of each training job."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import ColumnElement, Connection, insert, select, update

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.retraining.order import Order
from softassay.store.paging import ALL_ROWS, sliced
from softassay.store.tables import trainings

Status = Literal["queued", "running", "foreground", "done", "failed"]
"""A job in the foreground runs on a command line, not in the service. One that was cancelled has failed."""
_UNFINISHED = trainings.c.status.not_in(("done", "failed"))


@dataclass(frozen=True)
class TrainingJob:
    id: int
    order: Order
    status: Status
    progress: float
    left_out: dict[str, str]
    """Each stored batch that is not used, and why."""
    version: int | None
    message: str | None
    created_at: int
    created_by: str
    heartbeat_at: int | None
    """When it last reported, by the clock of its own machine."""
    cancelled_by: str | None


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[TrainingJob]:
    found = db.execute(sliced(select(trainings).where(*where).order_by(trainings.c.id.desc()), rows))
    return [replace(TrainingJob(**row._asdict()), order=Order.from_stored(row.order)) for row in found]


def list_jobs(db: Connection, rows: slice) -> list[TrainingJob]:
    """Return jobs, newest first."""
    return _select(db, rows=rows)


def unfinished(db: Connection) -> list[TrainingJob]:
    return _select(db, _UNFINISHED)


def find(db: Connection, job_id: int) -> TrainingJob:
    if found := _select(db, trainings.c.id == job_id):
        return found[0]
    raise NotFound(f"there is no training {job_id}")


def oldest_id(db: Connection, status: Status) -> int | None:
    job_id: int | None = db.scalar(select(trainings.c.id).where(trainings.c.status == status).order_by(trainings.c.id))
    return job_id


def add(db: Connection, order: Order, status: Status, left_out: dict[str, str], who: str) -> TrainingJob:
    statement = insert(trainings).values(
        order=order.to_stored(), status=status, progress=0, left_out=left_out, created_at=times.now(), created_by=who
    )
    return find(db, db.execute(statement.returning(trainings.c.id)).scalar_one())


def update_unfinished(db: Connection, job_id: int, **values: object) -> None:
    """Set columns of a job, unless it has ended."""
    db.execute(update(trainings).where(trainings.c.id == job_id, _UNFINISHED).values(values))


def mark_done(db: Connection, job_id: int, version: int, left_out: dict[str, str], message: str) -> None:
    done = {"status": "done", "progress": 1, "left_out": left_out, "version": version, "message": message}
    db.execute(update(trainings).where(trainings.c.id == job_id).values(done))
