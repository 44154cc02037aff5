"""The online rows of some files by batch: without impossible readings, and with their totalisers recognised."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.config.mapping import Mapping, key_of
from softassay.importer.sheets import Sheet
from softassay.preparation.detection import Behaviour, behaviour_of
from softassay.preparation.names import find_name, look_up
from softassay.preparation.ranges import ANY_READING, Range
from softassay_models.data.arrays import Bools, Floats

# A note or a warning lists no more batches, samples or tags than this.
MAX_LISTED = 10


@dataclass(frozen=True)
class Readings:
    """The readings of the batches `names`, from a sheet whose rows all have a batch and an age."""

    sheet: Sheet
    names: Sequence[str]
    mapping: Mapping
    note: Callable[[str], None]
    """Takes each sentence on what was assumed or left out."""

    @cached_property
    def by_batch(self) -> dict[str, pl.DataFrame]:
        """Each batch's online rows from inoculation on, in order and with one row for each age."""
        rows = self.sheet.rows.filter(pl.col("time_h") >= 0)
        if rows.select("batch", "time_h").is_duplicated().any():
            rows = rows.group_by("batch", "time_h").agg(pl.all().drop_nulls().last())
        parts = rows.sort("time_h").partition_by("batch", as_dict=True)
        return {name: parts.get((name,), rows.clear()) for name in self.names}

    def _range(self, tag: str) -> Range:
        """The range that the mapping gives a tag, in the unit of the files."""
        match look_up(tag, self.mapping.ranges):
            case ((low, high), str() | None as unit):
                try:
                    return Range(low, high).converted(*linear(unit, self.sheet.units[tag]))
                except UserError as error:
                    raise UserError(f"{self.sheet.name}, the range of {tag}: {error}") from None
            case (float(low), float(high)):
                return Range(low, high)
        return ANY_READING

    def values(self, tags: Sequence[str], noted: bool = True) -> Iterator[Floats]:
        """Each batch's readings (rows, tags), with NaN for the impossible ones. A note counts those, if `noted`."""
        ranges, counts = [self._range(tag) for tag in tags], np.zeros(len(tags), int)
        stated = [column for column, each in enumerate(ranges) if each != ANY_READING]
        for rows in self.by_batch.values():
            values = _values(rows, tags)
            excluded = ANY_READING.excludes(values)
            for column in stated:
                excluded[:, column] = ranges[column].excludes(values[:, column])
            counts += excluded.sum(axis=0)
            yield np.where(excluded, np.nan, values)
        if noted and counts.any():
            found = [
                f"{count} of {tag}" if limits == ANY_READING else f"{count} of {tag} (its range is {limits})"
                for tag, limits, count in zip(tags, ranges, counts, strict=True)
                if count
            ]
            more = f" and some of {len(found) - MAX_LISTED} more tags" if len(found) > MAX_LISTED else ""
            self.note(f"readings taken as missing, because they are impossible: {', '.join(found[:MAX_LISTED])}{more}")

    def totalisers(self, tags: Sequence[str]) -> list[str]:
        """Those of the tags that are totalisers: by the mapping or, where it does not say, by their behaviour."""
        kinds = {tag: look_up(tag, self.mapping.kinds) for tag in tags}
        kinds |= {tag: "total" for tag in tags if kinds[tag] is None and find_name(tag, self.mapping.rollovers)}
        unknown = [tag for tag in tags if kinds[tag] is None]
        values = list(self.values(unknown, noted=False))
        behaviours = {tag: behaviour_of(tag, [each[:, i] for each in values]) for i, tag in enumerate(unknown)}
        detected = [tag for tag, behaviour in behaviours.items() if behaviour is Behaviour.TOTALISER]
        rising = [tag for tag, behaviour in behaviours.items() if behaviour is Behaviour.RISING_LEVEL]
        if detected:
            self.note(
                f"taken for totalisers and counted from inoculation, because they only rise: {', '.join(detected)}. "
                f'If one is not a totaliser, say so in a mapping: kinds = {{ "{detected[0]}" = "level" }}'
            )
        if rising:
            self.note(
                f"taken as they are, because they only rise but start alike in every batch: {', '.join(rising)}. "
                f'If one is a totaliser, say so in a mapping: kinds = {{ "{rising[0]}" = "total" }}'
            )
        return detected + [tag for tag, kind in kinds.items() if kind == "total"]


def _values(rows: pl.DataFrame, tags: Sequence[str]) -> Floats:
    """The tags' columns as (rows, tags), with NaN where a cell is empty."""
    if not tags:
        return np.empty((len(rows), 0))
    return pl.DataFrame([rows.get_column(tag) for tag in tags]).to_numpy()


def doubtful_cells(cells: pl.Series, tags: Sequence[str]) -> Bools:
    """From the column `uncertain` to (rows, tags), true where the row names the tag."""
    doubtful = np.zeros((len(cells), len(tags)), bool)
    for cell in set(cells.drop_nulls()):
        named = {key_of(name) for name in cell.split(";")}
        doubtful[cells.eq_missing(cell).to_numpy()] = [key_of(tag) in named for tag in tags]
    return doubtful
