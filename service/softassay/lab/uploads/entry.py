"""Entering the rows of a file of assays or of additions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import polars as pl
from sqlalchemy import Connection

from softassay.common.errors import UserError
from softassay.common.wording import counted
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.additions import addition_rows
from softassay.importer.grids import LINE
from softassay.importer.numbers import UNREADABLE
from softassay.importer.questions import Choice
from softassay.importer.samples import with_sample_origins
from softassay.importer.sheets import Sheet
from softassay.importer.tables import Table
from softassay.lab.additions import entry as additions
from softassay.lab.additions.entry import CONFIRM_VOLUME
from softassay.lab.assays import entry as assays
from softassay.lab.assays.queries import StoredAssay
from softassay.lab.batch_lookup import Origin
from softassay.lab.samples.matching import SampleFinder
from softassay.lab.uploads.answers import Answers
from softassay.lab.uploads.columns import Row, rows_of_analytes
from softassay.lab.uploads.placing import Placed, Placement, Placer, Skipped, Unplaced, key_of_sample
from softassay.lab.uploads.receipt import Line, Question, Receipt
from softassay.lab.uploads.sample_questions import ask_for_places, report_skipped
from softassay.preparation.names import find_name
from softassay.preparation.replicates import Replicate

# They are stored in one transaction, for which other writers may have to wait.
MAX_ROWS, MAX_VALUES = 20_000, 50_000


def enter_assays(
    db: Connection,
    plant: Plant,
    tables: Sequence[Table],
    mapping: Mapping,
    who: str,
    reason: str | None = None,
    upload_id: int | None = None,
    answers: Answers | None = None,
) -> Receipt:
    """Rows for the same sample and analyte are its replicates. The caller checks the receipt."""
    answers, file = answers or Answers(), tables[0].name
    if sum(len(table.rows) + (0 if table.controls is None else len(table.controls)) for table in tables) > MAX_ROWS:
        raise UserError(f"{file} has more than {MAX_ROWS} rows; upload it in parts")
    parts = [part for table in tables for part in (table.rows, table.controls) if part is not None]
    ids = {sample for part in parts for sample in part["sample"].drop_nulls()}
    finder = SampleFinder(db, ids)
    tables = [table.with_samples(set(filter(finder.is_logged, ids))) for table in tables]
    receipt = Receipt(notes=[note for table in tables for note in table.notes])
    if not len(values := pl.concat(_values(table, mapping) for table in tables)):
        raise UserError(f"{file} holds no results")
    rows = rows_of_analytes(file, values, plant, answers, receipt)
    if len(rows) > MAX_VALUES:
        raise UserError(f"{file} has more than {MAX_VALUES} results; upload it in parts")

    placer = Placer(db, plant, finder, answers, who, upload_id)
    placed = list(zip(rows, _placements(plant, placer, rows), strict=True))
    report_skipped([(row, place) for row, place in placed if isinstance(place, Skipped)], receipt)
    if answers.asking:
        ask_for_places(plant, answers, [(row, place) for row, place in placed if isinstance(place, Unplaced)], receipt)
    _report_rules(mapping.trust_analyser and any(table.analyser for table in tables), placer.placed_by_time, receipt)

    groups = _replicates(placed, with_unplaced=not answers.asking)
    with assays.AssayEntry(db, plant, who, reason, upload_id) as entry:
        for row in chain.from_iterable(own for _, own in groups):
            if row["value"] is not None:
                entry.expect(row["analyte"], Replicate(row["value"], row["unit"]))
        receipt.lines = [_entered(entry, place, own) for place, own in groups]
    if count := entry.noise_taken_as_zero:
        receipt.notes.append(f"taken as 0, because an analyser's noise goes just below zero: {counted(count, 'value')}")
    return receipt


def _values(table: Table, mapping: Mapping) -> pl.DataFrame:
    """A row for each value, with its place.

    `named_batch` and `written_time` are the file's own even where they are an analyser's run and time of measuring.
    """
    rows = table.long().with_columns(written_batch="batch", written_time="time")
    rows = with_sample_origins(replace(table, rows=rows, units=None), mapping).rows
    usable = pl.col("value").is_not_null() | (pl.col("flag") == UNREADABLE)
    return rows.filter(usable, pl.col("name").is_not_null(), pl.col("withdrawn_h").is_null()).with_columns(
        heading=pl.col("name").replace(table.headings),
        named_batch=pl.coalesce("batch", "written_batch"),
        sheet=pl.lit(table.sheet, pl.String),
        table=pl.lit(table.name),
        analyser=table.analyser,
        row=pl.concat_str(pl.lit(table.name), LINE, "vessel", separator="|", ignore_nulls=True),
    )


def _placements(plant: Plant, placer: Placer, rows: list[Row]) -> list[Placement]:
    """Where each row belongs. Each row also gets the `key` of its sample."""
    by_key: dict[str, list[Row]] = {}
    for row in rows:
        row["key"] = key_of_sample(row, plant)
        by_key.setdefault(row["key"], []).append(row)
    found = {key: iter(placer.place(key, own)) for key, own in by_key.items()}
    return [next(found[row["key"]]) for row in rows]


def _replicates(placed: list[tuple[Row, Placement]], with_unplaced: bool) -> list[tuple[Placed | Unplaced, list[Row]]]:
    """The rows of each result. A caller that is asked no questions gets an unplaced row as a result with an error."""
    groups: dict[object, tuple[Placed | Unplaced, list[Row]]] = {}
    for row, place in placed:
        if isinstance(place, Placed):
            sample: object = place.sample.id if place.sample else place.origin
        elif isinstance(place, Unplaced) and with_unplaced:
            sample = row["row"]
        else:
            continue
        groups.setdefault((sample, row["analyte"]), (place, []))[1].append(row)
    return list(groups.values())


def _report_rules(trusted: bool, by_time: bool, receipt: Receipt) -> None:
    """Show the rules that placed rows without a logged sample, and offer to take them back."""
    if trusted:
        text = "A sample that is not logged is taken as drawn when it was measured."
        receipt.settled.append(
            Question("sample", text, [Choice("Ask instead", {"mapping": {"trust_analyser": False}})])
        )
    if by_time:
        text = "A row without a batch goes to the only batch that was running."
        receipt.settled.append(Question("sample", text, [Choice("Ask for the batch", {"batch_by_time": False})]))


def _entered(entry: assays.AssayEntry, place: Placed | Unplaced, rows: list[Row]) -> Line:
    first = next((row for row in rows if row["flag"] == UNREADABLE), rows[0])
    cells = [
        {"line": row[LINE], "column": row["heading"], "sheet": row["sheet"], "value": row["written_value"]}
        for row in rows
    ]
    tables = [row["table"] for row in rows]
    line = Line(first[LINE], first["name"], first["sample"], analyte=first["analyte"], cells=cells, tables=tables)
    try:
        if first["flag"] == UNREADABLE:
            raise UserError("the cell is not a number; correct or empty it")
        if isinstance(place, Unplaced):
            raise place.error or UserError(place.cause)
        readings = [Replicate(row["value"], row["unit"], row["flag"]) for row in rows]
        written_time = first["written_time"] if first["time_h"] is None else first["time"]
        written = Origin(time=written_time, time_h=first["time_h"])
        result = assays.Result(
            place.origin, first["analyte"], readings, sample=place.sample, written=written, written_id=first["sample"]
        )
        batch, stored, line.outcome = entry.enter(result)
    except UserError as error:
        line.error, line.needs_reason = str(error), isinstance(error, assays.ReasonNeeded)
    else:
        line.batch, line.time_h = batch.name, batch.age_h(stored.sampled_at)
        line.value, line.unit, line.bound, line.status = stored.value, stored.unit, stored.bound, stored.status
        line.remark = _remark(stored) if line.outcome == "unchanged" else None
    return line


def _remark(stored: StoredAssay) -> str | None:
    """What a person has done to a result since it was first stored."""
    if stored.status == "void":
        return f"voided: {stored.void_reason}" if stored.void_reason else "voided"
    if stored.replaces_id or stored.status == "replaced":
        return f"corrected: {stored.reason}" if stored.reason else "corrected"
    return None


def enter_additions(db: Connection, plant: Plant, sheet: Sheet, who: str) -> Receipt:
    if len(sheet.rows) > MAX_ROWS:
        raise UserError(f"{sheet.name} has more than {MAX_ROWS} rows; upload it in parts")
    receipt = Receipt()
    with additions.AdditionEntry(db, plant, who) as entry:
        for addition in addition_rows(sheet.without_withdrawn()):
            receipt.lines.append(line := Line(addition.row[LINE], "volume"))
            concentrations = dict(addition.concentrations)
            confirmed, _ = concentrations.pop(find_name(CONFIRM_VOLUME, concentrations) or "", (0, None))
            volumes = addition.volume, addition.broth_volume
            origin = Origin(*(addition.row[key] for key in ("batch", "vessel", "time", "time_h")))
            given = additions.ReportedAddition(origin, *volumes, concentrations, None, confirmed == 1)
            try:
                line.outcome = entry.enter(given)
            except additions.LargerThanBroth as error:
                line.error = f"{error.cause}. If they are right, put 1 on this line in a column {CONFIRM_VOLUME}"
            except UserError as error:
                line.error = str(error)
    return receipt.check()
