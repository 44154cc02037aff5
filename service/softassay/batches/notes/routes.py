"""Notes on batches."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.context import Ctx, Operator
from softassay.api.fields import Body, Label, Page, Reason
from softassay.batches import queries as batches
from softassay.batches.notes import queries as notes

router = APIRouter(tags=["batches"])


class NewNote(Body):
    text: Reason


class Note(BaseModel):
    text: str
    time_h: float | None
    entered: datetime | None
    entered_by: str


@router.get("/batches/{batch:path}/notes")
async def list_notes(batch: Label, context: Ctx) -> Page[Note]:
    def read(db: Connection) -> list[Note]:
        found = batches.find(db, batch)
        return [
            Note(
                text=row.text,
                time_h=None if found.started_at is None else found.age_h(row.time),
                entered=context.shown(row.entered_at),
                entered_by=row.entered_by,
            )
            for row in notes.listed(db, found.id)
        ]

    return Page(items=await context.read(read), next=None)


@router.post("/batches/{batch:path}/notes", status_code=201)
async def add_note(batch: Label, new: NewNote, context: Ctx, caller: Operator) -> Page[Note]:
    """Answers with all of the batch's notes."""
    await context.write(lambda db: notes.add(db, context.plant, batches.find(db, batch), new.text, caller.name))
    return await list_notes(batch, context)
