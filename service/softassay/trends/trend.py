"""A stretch of one batch, ready to draw."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from softassay.batches.calculated_tags import CalculatedTags
from softassay.batches.frames import totaliser_origins
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.preparation.stored_frames import counted_from
from softassay.store.frames import Frames, filled_spans, gaps_between
from softassay.trends.queries import PARTS
from softassay.trends.thinning import run_starts, thin
from softassay.trends.tiles import Traces
from softassay_models.data.arrays import Floats, Ints


@dataclass(frozen=True)
class Trend:
    """Columns of equal length over `time_h`. Gaps and filled spans are pairs of ages."""

    time_h: Floats
    tags: dict[str, tuple[str | None, Floats]]
    """Each with its unit. A row of NaN stands in each gap."""
    estimates: dict[str, tuple[str | None, dict[str, Floats]]]
    gaps: list[tuple[float, float]]
    filled: list[tuple[float, float]]


def _calculated_at(calculated: CalculatedTags, time: Ints, resumed: list[int]) -> Floats:
    """Return the calculated tags at a trend's rows. Each two rows hold the extremes of the frames that they span."""
    shown = slice(np.searchsorted(calculated.time, time[0]), np.searchsorted(calculated.time, time[-1], side="right"))
    every_time, starts = calculated.time[shown], run_starts(time, np.arange(0, len(time), 2), resumed)
    kept_time, table = thin(every_time, calculated.results.values[shown], np.searchsorted(every_time, time[starts]))
    return table[np.searchsorted(kept_time, time)]


def trend_of(
    db: Connection,
    batch: StoredBatch,
    points: int,
    from_h: float = 0,
    to_h: float | None = None,
    calculated: CalculatedTags | None = None,
) -> Trend:
    """Read the batch between two ages, in at most `points` rows and three more for each gap."""
    if (start := batch.started_at) is None:
        return Trend(np.empty(0), {}, {}, [], [])
    first = start + round(from_h * times.HOUR)
    last = batch.last if to_h is None else min(batch.last, start + round(to_h * times.HOUR))
    traces = Traces(db, batch.vessel_id, batch.last)
    if not traces.tag_layout.tags or not (parts := traces.tiled(first, last, points // 2)):
        return Trend(np.empty(0), {}, {}, [], [])
    frames = Frames.joined(parts)
    frames = counted_from(frames, totaliser_origins(db, batch, traces.tag_layout, first), traces.layout)
    time, table = frames.time, frames.values
    gaps = gaps_between(db, batch.vessel_id, first, int(time[-1]))
    if len(time) > points:
        even = np.searchsorted(time, np.linspace(time[0], time[-1], points // 2, endpoint=False))
        time, table = thin(time, table, run_starts(time, even, [gap.until for gap in gaps]))
    tags = enumerate(traces.tag_layout.tags)
    shown = {tag.name: (tag.unit, column) for column, tag in tags if tag.name not in traces.tag_layout.probes}
    if calculated:
        shown |= {each.name: (each.unit, column) for column, each in enumerate(calculated.variables, table.shape[1])}
        table = np.hstack([table, _calculated_at(calculated, time, [gap.until for gap in gaps])])
    holes = [gap.after + 1 for gap in gaps if gap.after >= time[0]]
    places = np.searchsorted(time, holes)
    time, columns = np.insert(time, places, holes), np.insert(table, places, np.nan, axis=0).T
    estimates = {
        analyte: (unit, dict(zip(PARTS, analyte_columns, strict=True)))
        for analyte, unit in traces.units.items()
        if not np.isnan(analyte_columns := columns[traces.column(analyte) :][: len(PARTS)]).all()
    }
    return Trend(
        (time - start) / times.HOUR,
        {name: (unit, columns[column]) for name, (unit, column) in shown.items()},
        estimates,
        [(max(batch.age_h(gap.after), 0), batch.age_h(gap.until)) for gap in gaps],
        [(max(batch.age_h(a), 0), batch.age_h(b)) for a, b in filled_spans(db, batch.vessel_id, first, last)],
    )
