"""Files of additions: volume, broth_volume and a concentration for each analyte that was added."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.config.mapping import key_of
from softassay.importer.grids import LINE
from softassay.importer.sheets import Sheet
from softassay.preparation.assembly import AdditionRecord, Analytes
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.volumes import Broth, checked_broth, start_volume
from softassay_models.data.ledger import Addition

VOLUMES = ("volume", "brothvolume")


@dataclass(frozen=True)
class AdditionRow:
    """One row of a file of additions, with its volumes in litres."""

    row: dict[str, Any]
    volume: float
    broth_volume: float | None
    concentrations: dict[str, tuple[float, str | None]]


def addition_rows(sheet: Sheet) -> Iterator[AdditionRow]:
    """The sheet's additions in the order of time."""
    for problem in sheet.problems.values():
        raise UserError(problem)
    columns = {key_of(name): name for name in sheet.units}
    analytes = [name for name in sheet.units if key_of(name) not in VOLUMES]
    for row in sheet.rows.sort("time", "time_h", maintain_order=True).iter_rows(named=True):
        volume, broth = (
            None
            if (name := columns.get(key)) is None or row[name] is None
            else converted(row[name], sheet.units[name], "L")
            for key in VOLUMES
        )
        if volume is None:
            raise UserError(f"{sheet.name}, line {row[LINE]}: an addition needs a volume, in a column of that name")
        yield AdditionRow(
            row, volume, broth, {name: (row[name], sheet.units[name]) for name in analytes if row[name] is not None}
        )


def additions_by_batch(
    sheet: Sheet, analytes: Analytes, conditions: Mapping[str, Sequence[ConditionRecord]]
) -> dict[str, list[Addition]]:
    """Each batch's additions from its inoculation on, as a model takes them."""
    found: dict[str, list[Addition]] = {}
    broths: dict[str, Broth] = {}
    for addition in addition_rows(sheet):
        row = addition.row
        batch, age_h = row["batch"], row["time_h"]
        ages = {key: row[key] for key in ("time_h", "known_h", "withdrawn_h") if row[key] is not None}
        try:
            if batch not in broths:
                broths[batch] = Broth(start_volume(conditions.get(batch, ())))
            if age_h >= 0:
                litres = checked_broth(addition.volume, broths[batch].before(age_h, addition.broth_volume))
                record = AdditionRecord(
                    volume=addition.volume, broth_volume=litres, concentrations=addition.concentrations, **ages
                )
                found.setdefault(batch, []).append(analytes.addition(record))
        except UserError as error:
            raise UserError(f"{sheet.name}, line {row[LINE]}: {error}") from None
        if row["withdrawn_h"] is None:
            broths[batch].add(age_h, addition.volume, addition.broth_volume)
    return found
