"""Rows that share a time. They may be replicates, or belong to different vessels or samples."""

from collections.abc import Mapping

import polars as pl

from softassay.common.wording import counted
from softassay.importer.grids import LINE
from softassay.importer.headers import Column, Header
from softassay.importer.questions import Choice, OpenQuestion, Place, ask

TIMES_LOOKED_AT = 5
KEYS = ("batch", "vessel", "sample", "time", "time_h", "known_h", "withdrawn_h")
MEANINGS = {"vessel": "vessels", "batch": "batches", "sample": "samples", "replicate": "replicates of one sample"}


def check_interleaving(place: Place, header: Header, body: pl.DataFrame, rows: pl.DataFrame) -> None:
    """Ask about a column of labels that alone tells apart the rows of each time, as a vessel's position does."""
    clock = rows["time"] if rows["time"].count() else rows["time_h"]
    if "replicate" in header.roles or not clock.count():
        return
    early = clock.is_in(clock.head(10_000).drop_nulls().unique(maintain_order=True).head(TIMES_LOOKED_AT).to_list())
    keys = rows.select(*KEYS, *(["name"] if header.is_long else [])).filter(early)
    sizes = keys.group_by(keys.columns).len()["len"]
    if (sizes > 1).sum() < max(2, len(sizes) / 2):
        return
    cells = body.filter(early)
    for column in (each for each in header.columns if each.role is None and not each.unit and not each.mapped):
        labels = cells[column.source].alias("\0label")
        others = [each.source for each in header.measures if each != column]
        tells_apart = labels.n_unique() == sizes.max() and keys.with_columns(labels).is_unique().all()
        if tells_apart and _are_labels(labels) and others and keys.hstack(cells.select(others)).n_unique() > len(sizes):
            raise _question(place, header, column, labels)


def _are_labels(cells: pl.Series) -> bool:
    return not cells.has_nulls() and not cells.str.contains(r"^\s*[-+]?\d*[.,]\d").any()


def _question(place: Place, header: Header, column: Column, labels: pl.Series) -> OpenQuestion:
    choices = [Choice(f"They are {words}", column.taking(role)) for role, words in MEANINGS.items()]
    if not header.is_long and any(each.may_hold_values for each in header.measures):
        choices.insert(0, Choice("They are the names of what was measured", column.taking("name")))
    shown = ", ".join(labels.unique(maintain_order=True).head(4))
    cause = f"several rows have the same time and different values, and only this column tells them apart ({shown})"
    return ask("column", place.at(column=column.name), cause, *choices)


def note_on_repeated_times(name: str, rows: pl.DataFrame, units: Mapping[str, str | None] | None) -> str | None:
    """A note that counts the readings which a later, different one of the same time replaces."""
    clock = rows["time"] if rows["time"].count() else rows["time_h"]
    if (clock.diff() > 0).all():
        return None
    keys, names = ["batch", "time", "time_h"], list(units) if units is not None else ["value"]
    keys += ["name"] if units is None else []
    repeated = rows.filter(pl.struct(keys).is_duplicated())
    replaced = (pl.col(each) != pl.col(each).drop_nulls().last().over(keys) for each in names)
    lines = repeated.filter(pl.any_horizontal(False, *replaced))[LINE]
    if not len(lines):
        return None
    return (
        f"{name}: left out, because a later row has the same time and other values: "
        f"{counted(len(lines), 'row')} (from line {lines[0]})"
    )


def without_shared_dates(place: Place, header: Header, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of a table of dates alone, where two samples of one day must not become replicates.

    Different sample ids of one day lose their date, so that only their ids can place them.
    """
    day = ["batch", "vessel", "time"]
    if "sample" in header.roles:
        return rows.with_columns(time=pl.when(pl.col("sample").n_unique().over(day) == 1).then("time"))
    if "replicate" not in header.roles:
        same = pl.struct(*day, *(["name"] if header.is_long else []))
        repeated = rows.unique(pl.exclude(LINE), keep="first", maintain_order=True).filter(~same.is_first_distinct())
        if len(repeated):
            row = place.at(repeated[LINE][0])
            cause = "an earlier row has the same date and other values; give each its time of day or its age"
            raise ask("row", row, cause, row.skipping())
    return rows
