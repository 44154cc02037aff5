"""Which analyte each column of a lab file is, and in which unit."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from softassay.common.errors import UserError
from softassay.common.wording import counted
from softassay.config.analytes import Conversion
from softassay.config.plant import Plant
from softassay.config.unapplied import not_applied
from softassay.importer.questions import Choice
from softassay.lab.profiles.settings import NO_UNIT, ColumnAnswer
from softassay.lab.uploads.answers import Answers
from softassay.lab.uploads.receipt import FileColumn, Question, Receipt
from softassay.preparation.names import find_name, look_up

Row = dict[str, Any]


def rows_of_analytes(file: str, rows: pl.DataFrame, plant: Plant, answers: Answers, receipt: Receipt) -> list[Row]:
    """The values of the plant's analytes, each with its `analyte` and its true unit.

    `rows` has a row for each value, with its column's `heading`. The receipt gets the columns and what they leave open.
    """
    summary = rows.group_by("heading", "unit", maintain_order=True).agg(
        pl.col("name").first(), pl.len(), pl.col("value").drop_nulls().first()
    )
    receipt.columns = [_column(plant, answers, *each) for each in summary.rows()]
    used = [each for each in receipt.columns if each.analyte]
    others = [each for each in receipt.columns if not each.analyte]
    names = ", ".join(dict.fromkeys(each.heading for each in others))
    waiting = _waiting_analytes(plant, summary["name"].to_list())
    receipt.notes += waiting
    if not used:
        if not answers.asking:
            cure = "; ".join(waiting) or "give them aliases, or upload it once in the console"
            raise UserError(f"{file} has no analyte of the plant among {names}; {cure}")
        receipt.questions.append(Question("analyte", "Which analytes does the file hold? Choose them under Columns."))
    elif others:
        values = counted(sum(each.values for each in others), "value")
        receipt.notes.append(f"left out as no analyte of the plant: {values} of {names}")
    if bare := [each for each in used if each.unit is None]:
        _confirm_units(plant, answers, bare, receipt)
    if answers.asking:
        unfit = [(each, question) for each in used if (question := _unit_question(plant, each))]
        receipt.questions += [question for _, question in unfit]
        used = [each for each in used if all(each is not column for column, _ in unfit)]
    by_heading = {(each.heading, each.written_unit): each for each in used}
    kept = rows.filter(pl.col("heading").is_in([each.heading for each in used])).iter_rows(named=True)
    return [
        _as_analyte(plant, row, column) for row in kept if (column := by_heading.get((row["heading"], row["unit"])))
    ]


def _waiting_analytes(plant: Plant, names: Sequence[str]) -> list[str]:
    """Say which of the names are analytes only in an edited plant.toml."""
    analytes = plant.unapplied.edited.analytes if plant.unapplied.edited else {}
    new = {find_name(name, analytes) for name in names if name and not find_name(name, plant.analytes)}
    return [not_applied(f"the analyte {name}") for name in analytes if name in new]


def _column(
    plant: Plant, answers: Answers, heading: str, written_unit: str | None, name: str, count: int, example: float | None
) -> FileColumn:
    answer = look_up(heading, answers.settings.columns)
    wanted = answer.analyte if answer else name
    analyte = find_name(wanted, plant.analytes) if wanted else None
    column = FileColumn(heading, written_unit, count, example, analyte, written_unit)
    if answer:
        column.unit, column.molar_mass = answer.units.get(written_unit or NO_UNIT, written_unit), answer.molar_mass
    column.needs_molar_mass = bool(analyte and plant.analytes[analyte].needs_molar_mass_for(column.unit))
    return column


def _confirm_units(plant: Plant, answers: Answers, bare: Sequence[FileColumn], receipt: Receipt) -> None:
    """Ask whether the columns without a unit are in their analytes' units. A program is only told that they are."""
    units = {each.heading: plant.analytes[each.analyte].unit for each in bare if each.analyte}
    if not answers.asking:
        receipt.notes.append(f"without a unit, and so read in the analyte's own: {', '.join(sorted(units))}")
        return
    confirmed = {}
    for column in bare:
        known = look_up(column.heading, answers.settings.columns) or ColumnAnswer(analyte=column.analyte)
        confirmed[column.heading] = known.model_dump() | {"units": known.units | {NO_UNIT: units[column.heading]}}
    listed = ", ".join(f"{heading} in {unit}" for heading, unit in units.items())
    text = f"The file gives no unit for {', '.join(units)}. Confirm, or type another unit under Columns."
    receipt.questions.append(Question("unit", text, [Choice(f"Confirm {listed}", {"columns": confirmed})]))


def _unit_question(plant: Plant, column: FileColumn) -> Question | None:
    config = plant.analytes[column.analyte or ""]
    if config.conversion_from(column.unit) or (column.needs_molar_mass and column.molar_mass):
        return None
    cure = "Type its molar mass" if column.needs_molar_mass else "Type its true unit or choose another analyte"
    text = f"{column.heading} is in {column.unit}, and {column.analyte} is kept in {config.unit}. {cure} under Columns."
    leaving_out = Choice(f"Leave out {column.heading}", {"columns": {column.heading: {"analyte": None}}})
    return Question("unit", text, [leaving_out])


def _as_analyte(plant: Plant, row: Row, column: FileColumn) -> Row:
    row |= {"analyte": column.analyte, "unit": column.unit, "written_value": row["value"]}
    if column.needs_molar_mass and column.molar_mass:
        target = plant.analytes[row["analyte"]].unit
        if convert := Conversion.between(column.unit, target, column.molar_mass):
            row |= {"value": convert.optional(row["value"]), "unit": target}
    return row
