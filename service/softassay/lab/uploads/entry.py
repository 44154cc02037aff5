"""Files of assays and of additions: previewed, then stored whole or not at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import polars as pl
from sqlalchemy import Connection

from softassay.common.errors import UserError
from softassay.common.wording import counted
from softassay.config.mapping import Mapping, key_of
from softassay.config.plant import Plant
from softassay.importer.additions import addition_rows
from softassay.importer.grids import LINE
from softassay.importer.numbers import UNREADABLE
from softassay.importer.samples import unknown_sample, with_sample_origins
from softassay.importer.sheets import Sheet
from softassay.importer.tables import Table
from softassay.lab.additions import entry as additions
from softassay.lab.additions.entry import CONFIRM_VOLUME
from softassay.lab.assays import entry as assays
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import Outcome
from softassay.lab.samples import queries as samples
from softassay.preparation.names import find_name
from softassay.preparation.replicates import Replicate

# They are stored in one transaction, for which every other writer waits.
MAX_ROWS, MAX_VALUES = 20_000, 50_000
ERRORS_SHOWN = 20


@dataclass
class Line:
    """What became, or would become, of one result."""

    line: int
    column: str
    sample: str | None = None
    batch: str | None = None
    time_h: float | None = None
    value: float | None = None
    unit: str | None = None
    bound: str | None = None
    status: str | None = None
    outcome: Outcome | None = None
    error: str | None = None


@dataclass
class Receipt:
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(each.outcome for each in self.lines if each.outcome)

    def check(self) -> "Receipt":
        """Raise an error that lists every wrong line, and so undoes the transaction."""
        wrong: dict[tuple[int, str], str] = {}
        for each in self.lines:
            if each.error:
                wrong.setdefault((each.line, each.error), f"line {each.line}: {each.error} (column {each.column})")
        if wrong:
            more = [f"and {len(wrong) - ERRORS_SHOWN} more"] if len(wrong) > ERRORS_SHOWN else []
            raise UserError("\n".join([*list(wrong.values())[:ERRORS_SHOWN], *more, "nothing was stored"]))
        return self


def _origin(row: dict[str, Any]) -> Origin:
    return Origin(row["batch"], row["vessel"], row["time"], row["time_h"])


def _results(db: Connection, plant: Plant, tables: Sequence[Table], mapping: Mapping, receipt: Receipt) -> pl.DataFrame:
    """The values of the plant's analytes, each with the batch and time of its sample."""
    ids = {sample for table in tables for sample in table.rows["sample"].drop_nulls()}
    if sum(len(table.rows) for table in tables) > MAX_ROWS:
        raise UserError(f"{tables[0].name} has more than {MAX_ROWS} rows; upload it in parts")
    logged = samples.batches_and_ages(db, ids)
    rows = pl.concat(
        with_sample_origins(table, mapping, logged)
        .long()
        .with_columns(pl.col("batch").fill_null(pl.lit(table.sheet, pl.String)))
        for table in tables
    )
    analytes, names = set(map(key_of, plant.analytes)), rows["name"].unique(maintain_order=True).drop_nulls().to_list()
    if others := [name for name in names if key_of(name) not in analytes]:
        if others == names:
            raise UserError(
                f"{tables[0].name} has no analyte of plant.toml among {', '.join(names[:20])}; give them aliases"
            )
        receipt.notes.append(f"left out, as plant.toml has no such analytes: {', '.join(others)}")
    if bare := sorted(set(rows.filter(pl.col("unit").is_null())["name"].drop_nulls()) - set(others)):
        receipt.notes.append(f"without a unit, and so read in that of plant.toml: {', '.join(bare)}")
    usable = pl.col("value").is_not_null() | (pl.col("flag") == UNREADABLE)
    if not len(rows := rows.filter(~pl.col("name").is_in(others), pl.col("withdrawn_h").is_null(), usable)):
        raise UserError(f"{tables[0].name} holds no results")
    if len(rows) > MAX_VALUES:
        raise UserError(f"{tables[0].name} has more than {MAX_VALUES} results; upload it in parts")
    return rows


def enter_assays(
    db: Connection,
    plant: Plant,
    tables: Sequence[Table],
    mapping: Mapping,
    who: str,
    reason: str | None = None,
    upload_id: int | None = None,
) -> Receipt:
    """Rows for the same sample and analyte are its replicates. The caller checks the receipt."""
    receipt = Receipt(notes=[note for table in tables for note in table.notes])
    groups: dict[object, list[dict[str, Any]]] = {}
    for row in _results(db, plant, tables, mapping, receipt).iter_rows(named=True):
        groups.setdefault(
            (_origin(row), key_of(row["name"]), row["sample"] if row["time"] is row["time_h"] else None), []
        ).append(row)
    with assays.AssayEntry(db, plant, who, reason, upload_id) as entry:
        for row in chain.from_iterable(groups.values()):
            if row["value"] is not None:
                entry.expect(row["name"], Replicate(row["value"], row["unit"]))
        receipt.lines = [_entered(entry, rows) for rows in groups.values()]
    if count := entry.noise_taken_as_zero:
        receipt.notes.append(f"taken as 0, because an analyser's noise goes just below zero: {counted(count, 'value')}")
    return receipt


def _entered(entry: assays.AssayEntry, rows: list[dict[str, Any]]) -> Line:
    first = next((row for row in rows if row["flag"] == UNREADABLE), rows[0])
    line = Line(first[LINE], first["name"], first["sample"])
    try:
        if first["flag"] == UNREADABLE:
            raise UserError("the cell is not a number; correct or empty it")
        if first["time"] is None and first["time_h"] is None:
            raise unknown_sample(first["sample"])
        readings = [Replicate(row["value"], row["unit"], row["flag"]) for row in rows]
        batch, stored, line.outcome = entry.enter(assays.Result(_origin(first), first["name"], readings))
    except UserError as error:
        line.error = str(error)
    else:
        line.batch, line.time_h = batch.name, batch.age_h(stored.sampled_at)
        line.value, line.unit, line.bound, line.status = stored.value, stored.unit, stored.bound, stored.status
    return line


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
            given = additions.ReportedAddition(_origin(addition.row), *volumes, concentrations, None, confirmed == 1)
            try:
                line.outcome = entry.enter(given)
            except additions.LargerThanBroth as error:
                line.error = f"{error.cause}. If they are right, put 1 on this line in a column {CONFIRM_VOLUME}"
            except UserError as error:
                line.error = str(error)
    return receipt.check()
