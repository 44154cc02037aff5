"""Routes for files of assays and of additions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Label, Name, Reason
from softassay.api.transactions import Transactions
from softassay.auth.permissions import Analyst, Operator
from softassay.common.errors import Unavailable, UserError
from softassay.common.processes import JobFailed, run_bounded
from softassay.config.loading import from_toml
from softassay.config.mapping import Mapping
from softassay.importer.findings import describe_left_out
from softassay.importer.questions import OpenQuestion, without_advice
from softassay.importer.uploads import Reading, read_lab_file, read_upload_as_sheet, shapes_of
from softassay.lab.bulk_entry import basis_of_checks
from softassay.lab.profiles import queries as profiles
from softassay.lab.profiles.matching import Match, encodings_of, matches, only_match
from softassay.lab.uploads import entry, queries
from softassay.lab.uploads.answers import Answer
from softassay.lab.uploads.lab_files import LabFile, decisions_of
from softassay.lab.uploads.receipt import FileColumn, Line, Question, Receipt, UnplacedSample
from softassay.store.database import LAB

T = TypeVar("T")
PARSE_SECONDS, PARSE_BYTES = 60, 2**31
ANSWERS = TypeAdapter(list[Answer])
router = APIRouter()


class Uploaded(BaseModel):
    added: int = 0
    corrected: int = 0
    unchanged: int = 0
    stored: bool
    notes: list[str] = Field(description="What was assumed or left out.")
    results: list[Line]

    @classmethod
    def of(cls, receipt: Receipt, stored: bool = True) -> "Uploaded":
        return cls(stored=stored, notes=receipt.notes, results=receipt.lines, **receipt.outcomes)


class UploadedAssays(Uploaded):
    profile: str | None = Field(default=None, description="The profile that the file was read with, or saved as.")
    profiles: list[str] = Field(default=[], description="The profiles that fit. Of several, one must be named.")
    unsaved: bool = Field(default=False, description="Some of the answers would hold for the next file too.")
    decisions: list[str] = Field(default=[], description="What decided the reading, such as the decimal mark.")
    passed_over: list[str] = Field(default=[], description="Cells marked as missing, and columns that are not needed.")
    columns: list[FileColumn] = []
    questions: list[Question] = Field(default=[], description="Nothing is stored while one is open.")
    unplaced: list[UnplacedSample] = []
    settled: list[Question] = Field(default=[], description="What earlier answers decided, and how to change it.")


def _answer(receipt: Receipt, reading: Reading | None, **more: Any) -> UploadedAssays:
    left_out = [each for table in reading.tables for each in table.left_out] if reading else []
    return UploadedAssays(
        **{"stored": False, "results": receipt.lines, **receipt.outcomes, **more},
        **{key: getattr(receipt, key) for key in ("notes", "columns", "questions", "unplaced", "settled")},
        decisions=list(map(str, decisions_of(reading))) if reading else [],
        passed_over=describe_left_out(each for each in left_out if each.reason in ("missing", "unused")),
    )


async def parse_in_worker(name: str, read: Callable[..., T], *arguments: object) -> T:
    """Read the file in a worker process, where no crash or lack of memory can stop the service."""
    try:
        return await run_bounded(read, *arguments, seconds=PARSE_SECONDS, memory=PARSE_BYTES)
    except JobFailed as failure:
        raise UserError(
            f"reading {name} was stopped, because {failure}; nothing was stored. "
            "Save the table alone as CSV, or upload it in parts"
        ) from None
    except OSError as error:
        raise Unavailable(f"no process could be started to read {name} ({error}); nothing was stored") from None


def parse_answers(kind: TypeAdapter[T], text: str | None) -> T | None:
    try:
        return None if text is None else kind.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"answers, {' '.join(map(str, first['loc'])) or 'as a whole'}: {first['msg']}") from None


async def _fitting_profiles(store: Transactions, file: LabFile, name: str | None) -> list[Match]:
    saved = await store.read(profiles.list_profiles)
    if not saved and name is None:
        return []
    return matches(
        saved,
        await parse_in_worker(file.name, shapes_of, file.name, file.content, file.mapping, encodings_of(saved)),
        name,
    )


@router.post("/assays/uploads", tags=["assays"])
async def upload_assays(
    file: UploadFile,
    plant: PlantDep,
    store: StoreDep,
    caller: Analyst,
    reason: Annotated[Reason | None, Form(description="Lets the file correct known samples.")] = None,
    mapping: Annotated[str | None, Form(description="TOML that says what the file cannot.")] = None,
    answers: Annotated[str | None, Form(description="A JSON list of answers. With it, a preview asks.")] = None,
    profile: Annotated[Label | None, Form(description="Default: the one that fits the file's headings.")] = None,
    use_profile: Annotated[bool, Form(description="False for a file that only looks like a known kind.")] = True,
    save_profile: Annotated[Name | None, Form(description="Keep the answers under this name.")] = None,
    preview: Annotated[bool, Query(description="Store nothing, and show what would become of each result.")] = False,
) -> UploadedAssays:
    """Store all of a file's results, with the file itself, or none of them."""
    given = from_toml(Mapping, "mapping", (mapping or "").encode())
    lab_file = LabFile(
        file.filename or "the file", await file.read(), plant, given, answered=parse_answers(ANSWERS, answers)
    )
    asks = preview and answers is not None
    found = await _fitting_profiles(store, lab_file, profile) if use_profile else []
    about: dict[str, Any] = {"profiles": [each.profile.name for each in found]}
    if asks and len(found) > 1:
        question = Question("profile", "Files like this one come from several instruments. Which is it from?")
        return _answer(Receipt(questions=[question]), None, **about)
    lab_file = replace(lab_file, match=only_match(lab_file.name, found, "name one in the field profile"))
    about |= {"profile": lab_file.match and lab_file.match.profile.name, "unsaved": lab_file.has_lasting_answers}
    try:
        usual = lab_file.answers.settings.usual.given
        reading = await parse_in_worker(
            lab_file.name, read_lab_file, lab_file.name, lab_file.content, lab_file.mapping, usual
        )
    except OpenQuestion as error:
        if asks:
            return _answer(Receipt(questions=[Question.of(error.question)]), None, **about)
        raise error if answers is None else UserError(without_advice(error)) from None

    def enter(db: Connection) -> Receipt:
        receipt = lab_file.enter(db, reading, caller.name, reason, preview)
        if save_profile and not preview:
            about.update(profile=lab_file.save_profile(db, reading, save_profile, caller.name).name, unsaved=False)
        return receipt

    receipt = await store.change(enter, only=[LAB], basis=basis_of_checks)
    return _answer(receipt, reading, stored=not preview, **about)


@router.get("/assays/uploads/{upload}", response_class=Response, tags=["assays"])
async def download_original(upload: Id, store: StoreDep) -> Response:
    """Download a file as it was uploaded. Its ETag is its SHA-256."""
    original = await store.read(lambda db: queries.find_original(db, upload))
    headers = {
        "ETag": f'"{original.sha256}"',
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(original.name, safe='')}",
    }
    return Response(original.content, media_type="application/octet-stream", headers=headers)


@router.post("/additions/uploads", tags=["additions"])
async def upload_additions(file: UploadFile, plant: PlantDep, store: StoreDep, caller: Operator) -> Uploaded:
    """Store all of a file's additions, or none of them."""
    name = file.filename or "the file"
    sheet = await parse_in_worker(name, read_upload_as_sheet, name, await file.read(), plant.mapping())
    enter = partial(entry.enter_additions, plant=plant, sheet=sheet, who=caller.name)
    return Uploaded.of(await store.change(enter, only=[LAB], basis=basis_of_checks))
