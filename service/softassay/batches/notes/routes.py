"""Routes for notes on batches."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Label, Reason
from softassay.api.paging import Page
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.batches.notes import queries

router = APIRouter(tags=["batches"])


class NewNote(Body):
    text: Reason


class Note(BaseModel):
    text: str
    time_h: float | None
    entered: datetime | None
    entered_by: str


@router.get("/batches/{batch:path}/notes")
async def list_notes(batch: Label, plant: PlantDep, store: StoreDep) -> Page[Note]:
    def read(db: Connection) -> list[Note]:
        found = batches.find(db, batch)
        return [
            Note(
                text=note.text,
                time_h=None if found.started_at is None else found.age_h(note.time),
                entered=plant.local_time(note.entered_at),
                entered_by=note.entered_by,
            )
            for note in queries.of_batch(db, found.id)
        ]

    return Page(items=await store.read(read), next=None)


@router.post("/batches/{batch:path}/notes", status_code=201)
async def add_note(batch: Label, new: NewNote, plant: PlantDep, store: StoreDep, caller: Operator) -> Page[Note]:
    """Add a note, and answer with all of the batch's notes."""
    await store.write(lambda db: queries.add(db, plant, batches.find(db, batch), new.text, caller.name))
    return await list_notes(batch, plant, store)
