"""The route that imports past batches."""

import asyncio
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, File, Form, Query, UploadFile
from pydantic import TypeAdapter
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.transactions import Transactions
from softassay.audit import queries as audit
from softassay.auth.permissions import Engineer
from softassay.common.errors import Unavailable, UserError
from softassay.common.wording import counted
from softassay.config.loading import from_toml
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.questions import without_advice
from softassay.lab.profiles.queries import list_profiles
from softassay.lab.routes.uploads import parse_answers, parse_in_worker
from softassay.offline.importing import Imported, PreparedImport
from softassay.offline.uploads.answers import ImportAnswer, ImportAnswers
from softassay.offline.uploads.file_names import checked_names
from softassay.offline.uploads.reading import UploadedFile, UploadReading, read_uploaded_batches
from softassay.offline.uploads.schemas import UploadedBatches

ANSWERS = TypeAdapter(list[ImportAnswer])
router = APIRouter(tags=["batches"])


@router.post("/batches/uploads")
async def upload_batches(
    file: Annotated[list[UploadFile], File(description="Each under its name with its folders, as F4/online.csv.")],
    plant: PlantDep,
    store: StoreDep,
    caller: Engineer,
    mapping: Annotated[str | None, Form(description="TOML that says what the files cannot.")] = None,
    answers: Annotated[str | None, Form(description="A JSON list of answers. With it, units are asked too.")] = None,
    preview: Annotated[bool, Query(description="Store nothing, and show what would become of the files.")] = False,
) -> UploadedBatches:
    """Import past batches as `softassay import` does: all of them, or none. The same files again change nothing."""
    names = checked_names([each.filename or "" for each in file])
    contents = {name: await each.read() for name, each in zip(names, file, strict=True)}
    given = from_toml(Mapping, "mapping", (mapping or "").encode())
    answered = ImportAnswers(parse_answers(ANSWERS, answers) or [], asking=answers is not None)
    profiles = await store.read(list_profiles)
    # The folder is removed here, because a worker that passes a limit is killed.
    with TemporaryDirectory(prefix="softassay-") as scratch:
        arguments = Path(scratch), contents, plant, given, answered, profiles
        reading = await parse_in_worker("the files", read_uploaded_batches, *arguments)
    if preview:
        return UploadedBatches.of(plant, reading, await _preview(store, plant, reading, caller.name), stored=False)
    if reading.prepared is None:
        raise UserError("\n".join([*reading.obstacles, "nothing was stored"]))
    imported = await _store(store, plant, reading.prepared, reading.files, caller.name)
    return UploadedBatches.of(plant, reading, imported, stored=True)


async def _preview(store: Transactions, plant: Plant, reading: UploadReading, who: str) -> Imported | None:
    """Try the import. A refusal goes into `reading`, so that the caller sees it beside the files."""
    if (prepared := reading.prepared) is None:
        return None
    try:
        new = await store.read(prepared.new_batches)
        return await store.write(lambda db: prepared.preview(db, plant, new, who))
    except Unavailable:
        raise
    except UserError as error:
        reading.error = without_advice(error)
        return None


async def _store(
    store: Transactions, plant: Plant, prepared: PreparedImport, files: list[UploadedFile], who: str
) -> Imported:
    def publish(db: Connection) -> Imported:
        imported = prepared.store(db, plant, new, who)
        if imported.batches or imported.conditions or imported.additions or imported.assays.outcomes["added"]:
            used = {file.name: file.role for file in files if file.role != "unused"}
            audit.record(db, who, "files imported", counted(len(used), "file"), new={"files": used})
        return imported

    # Staging and clearing up take many transactions, so both run in a thread.
    staging = ExitStack()
    try:
        new = await asyncio.to_thread(staging.enter_context, prepared.staged(store.database))
        return await store.change(publish)
    finally:
        await asyncio.to_thread(staging.close)
