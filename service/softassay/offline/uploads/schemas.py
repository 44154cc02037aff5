"""The answer to an upload of past batches."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from softassay.config.plant import Plant
from softassay.lab.uploads.receipt import FileColumn, Line, Question, UnplacedSample
from softassay.offline.importing import Imported, PreparedImport
from softassay.offline.spectra_import import count_spectra
from softassay.offline.uploads.reading import UploadedFile, UploadReading
from softassay.preparation.conditions import as_word
from softassay.store.frames import LayoutTag


class UploadedBatch(BaseModel):
    name: str
    new: bool | None = Field(description="False if it is stored already; null while an error leaves that open.")
    recipe: str | None
    start: datetime | None
    duration_h: float
    rows: int
    spectra: int
    assays: int
    conditions: list[str]


class UploadedBatches(BaseModel):
    stored: bool
    files: list[UploadedFile]
    error: str | None = Field(description="Why the files cannot be stored together. A file may also have its own.")
    questions: list[Question] = Field(description="Nothing is stored while one is open.")
    needs_start: str | None = Field(description="The batch whose start is asked for; give it in `mapping.starts`.")
    notes: list[str] = Field(description="What was assumed or left out.")
    batches: list[UploadedBatch] = []
    tags: list[LayoutTag] = []
    probe: str | None = Field(default=None, description="The name under which the spectra are stored, if any.")
    conditions: int = Field(default=0, description="How many values of conditions are new.")
    additions: int = Field(default=0, description="How many additions are new.")
    exclusions: int = Field(default=0, description="How many of the mapping's exclusions are new.")
    added: int = Field(default=0, description="How many assays are new.")
    unchanged: int = Field(default=0, description="How many assays are stored already.")
    results: list[Line] = []
    columns: list[FileColumn] = Field(default=[], description="Those of the assay files.")
    unplaced: list[UnplacedSample] = []
    settled: list[Question] = Field(default=[], description="What earlier answers decided, and how to change it.")

    @classmethod
    def of(cls, plant: Plant, reading: UploadReading, imported: Imported | None, stored: bool) -> "UploadedBatches":
        parts: dict[str, Any] = vars(reading) | {"stored": stored}
        if reading.prepared:
            parts |= {"batches": _batches(plant, reading.prepared, imported), "tags": reading.prepared.layout.tags}
            parts["probe"] = reading.prepared.probe
        if imported:
            receipt = imported.assays
            parts |= vars(receipt) | receipt.outcomes
            parts |= {
                "conditions": imported.conditions,
                "additions": imported.additions,
                "exclusions": imported.exclusions,
            }
            parts["notes"] = list(dict.fromkeys([*reading.notes, *imported.notes]))
            parts["results"] = [_with_file(line, reading) for line in receipt.lines]
        return cls(**parts)


def _with_file(line: Line, reading: UploadReading) -> Line:
    """Name the file in each cell, so that skipping the cell leaves the same line of other files alone."""
    files = (reading.file_of_table[table] for table in line.tables)
    return replace(line, cells=[cell | {"file": file} for cell, file in zip(line.cells, files, strict=True)])


def _batches(plant: Plant, prepared: PreparedImport, imported: Imported | None) -> list[UploadedBatch]:
    assays = Counter(line.batch for line in imported.assays.lines) if imported else Counter()
    return [
        UploadedBatch(
            name=batch.name,
            new=batch.name in imported.new_batches if imported else None,
            recipe=batch.recipe,
            start=plant.local_time(prepared.starts.get(batch.name)),
            duration_h=batch.time_h.max(initial=0),
            rows=len(batch.time_h),
            spectra=count_spectra(batch),
            assays=assays[batch.name],
            conditions=[
                f"{each.name} {as_word(each.value)} {each.unit or ''}".strip()
                for each in prepared.conditions.get(batch.name, ())
            ],
        )
        for batch in prepared.batches
    ]
