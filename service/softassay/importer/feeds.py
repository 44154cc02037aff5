"""Files of additions: volume, broth_volume and a concentration for each analyte that was added."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.config.mapping import key_of
from softassay.importer.grids import LINE
from softassay.importer.sheets import Sheet
from softassay.preparation.volumes import broth_before, share
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Addition

VOLUMES = ("volume", "brothvolume")


@dataclass(frozen=True)
class Feed:
    row: dict[str, Any]
    volume: float
    broth_volume: float | None
    concentrations: dict[str, tuple[float, str | None]]


def feeds_of(sheet: Sheet) -> Iterator[Feed]:
    """In the order of time, with volumes in litres."""
    for problem in sheet.problems.values():
        raise UserError(problem)
    spelled = {key_of(name): name for name in sheet.units}
    analytes = [name for name in sheet.units if key_of(name) not in VOLUMES]
    for row in sheet.rows.sort("time", "time_h", maintain_order=True).iter_rows(named=True):
        volume, broth = (
            None
            if (name := spelled.get(key)) is None or row[name] is None
            else converted(row[name], sheet.units[name], "L")
            for key in VOLUMES
        )
        if volume is None:
            raise UserError(f"{sheet.name}, line {row[LINE]}: an addition needs a volume, in a column of that name")
        yield Feed(
            row, volume, broth, {name: (row[name], sheet.units[name]) for name in analytes if row[name] is not None}
        )


def additions_by_batch(sheet: Sheet, analytes: Sequence[Variable]) -> dict[str, list[Addition]]:
    found: dict[str, list[Addition]] = {}
    broths: dict[str, float] = {}
    for feed in feeds_of(sheet):
        row, given = feed.row, {name.casefold(): each for name, each in feed.concentrations.items()}
        try:
            broth = broth_before(feed.volume, feed.broth_volume, broths.get(row["batch"]))
            amounts = tuple(converted(*given.get(each.name.casefold(), (0.0, None)), each.unit) for each in analytes)
        except UserError as error:
            raise UserError(f"{sheet.name}, line {row[LINE]}: {error}") from None
        broths[row["batch"]] = broth + feed.volume
        ages = {key: row[key] for key in ("time_h", "known_h", "withdrawn_h") if row[key] is not None}
        found.setdefault(row["batch"], []).append(
            Addition(share=share(feed.volume, broth), concentrations=amounts, **ages)
        )
    return found
