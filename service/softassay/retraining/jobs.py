"""Training jobs: ordering one, doing one, and seeing to it that each is done in a process of its own."""

import asyncio
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from softassay import audit, models, sensors, times
from softassay.errors import NotFound, UserError
from softassay.home import Home
from softassay.plant import Plant
from softassay.retraining.material import Order, Plan, load_batch, make_plan
from softassay.store import tables
from softassay.store.tables import trainings
from softassay_models import modelfile, progress
from softassay_models.card import METHOD_NAMES
from softassay_models.errors import DataError

POLL_S = 0.5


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


def _note(home: Home, key: int, **values: object) -> None:
    with home.database.writing() as db:
        db.execute(
            update(trainings).where(trainings.c.id == key, trainings.c.status.not_in(("done", "failed"))).values(values)
        )


def do_training(home: Home, key: int) -> None:
    """Train and store the next version, and run it in shadow wherever an earlier one is live."""
    from softassay_models.training import Options, train

    noted_at = 0.0

    def watch(share: float) -> None:
        nonlocal noted_at
        if time.monotonic() - noted_at > POLL_S:
            noted_at = time.monotonic()
            _note(home, key, progress=share)

    try:
        with home.database.reading() as db:
            job = find(db, key)
            order = Order(**job.order)
            plan = make_plan(db, home.plant, order)
            material = [load_batch(db, plan, batch) for batch in plan.chosen]
        with progress.also(watch):
            model = train(material, plan.inputs, plan.analytes, plan.method, Options(age=plan.uses_age))
        with home.database.writing() as db:
            stored = models.add(db, order.name, modelfile.dumps(model), job.created_by)
            notes = _shadow(db, home.plant, stored, job.created_by)
            done = {
                "status": "done",
                "progress": 1,
                "left_out": plan.left_out,
                "version": stored.version,
                "message": notes,
            }
            db.execute(update(trainings).where(trainings.c.id == key).values(done))
    except BaseException as error:
        _note(
            home, key, status="failed", message=str(error) if isinstance(error, UserError | DataError) else repr(error)
        )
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


async def supervise(home: Home) -> None:
    """Run queued jobs one at a time. One that dies, or that a stop of the service cuts short, is marked as failed."""

    def first(status: str) -> int | None:
        with home.database.reading() as db:
            key: int | None = db.scalar(
                select(trainings.c.id).where(trainings.c.status == status).order_by(trainings.c.id)
            )
        return key

    ending = "the service was restarted"
    while True:
        with suppress(SQLAlchemyError):  # The writer reports a database that is away.
            while key := await asyncio.to_thread(first, "running"):
                await asyncio.to_thread(
                    _note, home, key, status="failed", message=f"{ending}; order the training again"
                )
            if key := await asyncio.to_thread(first, "queued"):
                await asyncio.to_thread(_note, home, key, status="running")
                ending = f"its process ended with status {await _run_process(home, key)}"
                continue
        await asyncio.sleep(POLL_S)


async def _run_process(home: Home, key: int) -> int:
    command = ("-m", "softassay.retraining", str(home.folder), str(key))
    process = await asyncio.create_subprocess_exec(sys.executable, *command)
    try:
        return await process.wait()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
