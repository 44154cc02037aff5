"""The frames of many batches as one table, although their vessels may have other tags, units and kinds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl
from sqlalchemy import Connection

from softassay.batches.calculated_tags import with_calculated_tags
from softassay.batches.frames import batch_frames, without_probes
from softassay.batches.queries import StoredBatch
from softassay.common.times import HOUR
from softassay.config.plant import Plant
from softassay.formulas.catalog import Formulas
from softassay.importer.exports.format import heading
from softassay.preparation.inputs import InputColumns
from softassay.preparation.names import find_name, look_up
from softassay.preparation.stored_frames import totals_to_count
from softassay.store.frames import Layout, last_layout
from softassay_models.data.arrays import Bools, Ints
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Quality


def clock_times(time: Ints | Sequence[int], plant: Plant, batch: StoredBatch) -> pl.Series:
    """Return times on the plant's clock. They are empty for a batch whose file gave only ages."""
    stamps = pl.Series(time if batch.dated else [None] * len(time), dtype=pl.Int64)
    return stamps.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(plant.timezone.key)


@dataclass(frozen=True)
class OnlineTable:
    """The tags of some batches. The newest batch that has a tag gives its spelling and its unit, as in training."""

    plant: Plant
    batches: Sequence[StoredBatch]
    """Oldest first."""
    layouts: Mapping[str, Layout]
    """By batch id."""
    offered: Mapping[Layout, Sequence[Variable]]
    tags: Sequence[Variable]

    @classmethod
    def of(cls, db: Connection, plant: Plant, batches: Sequence[StoredBatch]) -> "OnlineTable":
        layouts = {batch.id: without_probes(last_layout(db, batch.vessel_id, batch.last)) for batch in batches}
        offered = {layout: _tags_of(plant, layout) for layout in dict.fromkeys(reversed(layouts.values()))}
        tags: dict[str, Variable] = {}
        for own in offered.values():
            tags |= {tag.name: tag for tag in own if not find_name(tag.name, tags)}
        return cls(plant, batches, layouts, offered, list(tags.values()))

    @property
    def schema(self) -> pl.Schema:
        place = {"batch": pl.String(), "time": pl.Datetime("ms", self.plant.timezone.key), "time_h": pl.Float64()}
        values = {heading(tag.name, tag.unit): pl.Float64() for tag in self.tags}
        return pl.Schema(place | values | {"uncertain": pl.String(), "recipe": pl.String()})

    def lacking(self, batch: StoredBatch) -> list[str]:
        """Return the tags that the batch does not have."""
        own = [tag.name for tag in self.offered[self.layouts[batch.id]]]
        return [tag.name for tag in self.tags if not find_name(tag.name, own)]

    def counted_levels(self, batch: StoredBatch) -> list[str]:
        """Return the tags that were totalisers in this batch and no longer are. Their raw values are not stored."""
        kinds = {tag.name: tag.kind for tag in self.layouts[batch.id].tags}
        return [tag.name for tag in self.tags if not tag.totaliser and look_up(tag.name, kinds) == "total"]

    def parts(self, db: Connection) -> Iterator[pl.DataFrame]:
        """Yield the table a page of frames at a time. Totalisers count from each batch's inoculation."""
        yield pl.DataFrame(schema=self.schema)
        for batch in self.batches:
            yield from self._parts_of(db, batch)

    def _parts_of(self, db: Connection, batch: StoredBatch) -> Iterator[pl.DataFrame]:
        frames, schema = with_calculated_tags(db, self.plant, batch, batch_frames(db, batch)), self.schema
        own = [tag for tag in self.tags if find_name(tag.name, frames.layout.names)]
        units = {tag.name: tag.unit for tag in frames.layout.tags}
        columns = InputColumns.of(units, own, f"the frames of batch {batch.name}")
        totals = totals_to_count(own, columns.columns, frames.layout)
        for page in frames.pages:
            values = totals.count(columns.take(page.values))
            uncertain = totals.with_uncertain(page.statuses[:, columns.columns] == Quality.UNCERTAIN)
            cells = {
                "batch": batch.name,
                "time": clock_times(page.time, self.plant, batch),
                "time_h": (page.time - (batch.started_at or 0)) / HOUR,
                **{heading(tag.name, tag.unit): column for tag, column in zip(own, values.T, strict=True)},
                "uncertain": _joined_names(uncertain, [tag.name for tag in own]),
                "recipe": batch.recipe,
            }
            yield pl.DataFrame({name: cells.get(name) for name in schema}, schema, nan_to_null=True)


def _tags_of(plant: Plant, layout: Layout) -> list[Variable]:
    """Describe the stored tags and then those that are calculated from them. plant.toml says what is a totaliser."""
    mapping, calculated = plant.mapping(), Formulas.of_tags(plant, layout.tags).available()
    replaced = {tag.name for tag in calculated}
    stored = [
        Variable(name, unit, (look_up(name, mapping.kinds) or kind) == "total", look_up(name, mapping.roles))
        for name, unit, kind in layout.tags
        if name not in replaced
    ]
    return stored + calculated


def _joined_names(marked: Bools, names: Sequence[str]) -> list[str | None]:
    """From (frames, tags) to each frame's marked tags, joined by semicolons."""
    cells: list[str | None] = [None] * len(marked)
    for row in np.flatnonzero(marked.any(axis=1)).tolist():
        cells[row] = ";".join(compress(names, marked[row].tolist()))
    return cells
