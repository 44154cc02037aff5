"""Routes for notes on batches. Each change is answered with all of the batch's notes."""

from collections.abc import Callable
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Id, Label, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.api.transactions import Transactions
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.batches.notes import queries
from softassay.batches.queries import StoredBatch
from softassay.config.plant import Plant

router = APIRouter(tags=["batches"])


class NewNote(Body):
    text: Reason


class NoteCorrection(NewNote):
    reason: Reason


class Note(BaseModel):
    id: int
    text: str
    time_h: float | None
    entered: datetime | None
    entered_by: str
    status: queries.Status
    changed_by: str | None = Field(description="Who last corrected, voided or restored it.")
    reason: str | None


def _all_of_batch(db: Connection, plant: Plant, batch: StoredBatch) -> list[Note]:
    def response(note: queries.StoredNote) -> Note:
        age_h = None if batch.started_at is None else batch.age_h(note.time)
        return Note.model_validate(vars(note) | {"time_h": age_h, "entered": plant.local_time(note.entered_at)})

    return [response(note) for note in queries.of_batch(db, batch.id)]


async def _change(
    store: Transactions, plant: Plant, name: str, change: Callable[[Connection, StoredBatch], None]
) -> Page[Note]:
    def work(db: Connection) -> list[Note]:
        change(db, batch := batches.find(db, name))
        return _all_of_batch(db, plant, batch)

    return Page(items=await store.write(work), next=None)


@router.get("/batches/{batch:path}/notes")
async def list_notes(batch: Label, plant: PlantDep, store: StoreDep, paging: Paging) -> Page[Note]:
    """List the batch's notes, voided ones included."""
    return paging.page(await store.read(lambda db: _all_of_batch(db, plant, batches.find(db, batch))[paging.rows]))


@router.post("/batches/{batch:path}/notes", status_code=201)
async def add_note(batch: Label, new: NewNote, plant: PlantDep, store: StoreDep, caller: Operator) -> Page[Note]:
    """Add a note, and answer with all of the batch's notes."""
    return await _change(store, plant, batch, lambda db, found: queries.add(db, plant, found, new.text, caller.name))


@router.post("/batches/{batch:path}/notes/{note}/correct")
async def correct_note(
    batch: Label, note: Id, new: NoteCorrection, plant: PlantDep, store: StoreDep, caller: Operator
) -> Page[Note]:
    return await _change(
        store, plant, batch, lambda db, found: queries.correct(db, found, note, new.text, caller.name, new.reason)
    )


@router.post("/batches/{batch:path}/notes/{note}/void")
async def void_note(batch: Label, note: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Operator) -> Page[Note]:
    return await _change(
        store, plant, batch, lambda db, found: queries.set_status(db, found, note, "void", caller.name, why.reason)
    )


@router.post("/batches/{batch:path}/notes/{note}/restore")
async def restore_note(
    batch: Label, note: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Operator
) -> Page[Note]:
    return await _change(
        store, plant, batch, lambda db, found: queries.set_status(db, found, note, "valid", caller.name, why.reason)
    )
