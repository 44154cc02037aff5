"""A batch's stored estimates as a table, in the units that the plant shows now."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.config.plant import Plant
from softassay.lab.units import AnalyteUnits
from softassay.sensors import queries as sensors
from softassay.sensors.estimates.queries import StoredEstimate
from softassay.store.frames import filled_spans
from softassay_models.data.estimates import QUALITY_NAMES

_NUMBERS = ("value", "lower", "upper", "uncorrected")
_TYPES = {
    **dict.fromkeys(("sensor_id", "time", "quality"), pl.Int64),
    **dict.fromkeys(("age_h", *_NUMBERS), pl.Float64),
    **dict.fromkeys(("analyte", "reason"), pl.String),
    "live": pl.Boolean,
}


def estimate_table(db: Connection, plant: Plant, batch: StoredBatch, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    """Turn rows with the fields of `StoredEstimate` into a table with those of `PastEstimate`.

    Its times are still milliseconds.
    """
    schema = {name: _TYPES[name] for name in StoredEstimate._fields}
    stored = pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
    spans = filled_spans(db, batch.vessel_id, batch.opened_at, batch.last)
    edges = pl.Series([edge for first, last in spans for edge in (first, last + 1)], dtype=pl.Int64)
    return stored.join(_conversions(db, plant, batch), on=["sensor_id", "analyte"], maintain_order="left").with_columns(
        pl.col(_NUMBERS) * pl.col("scale") + pl.col("offset"),
        # NumPy divides exactly, as `StoredBatch.age_h` does. Polars would multiply by the reciprocal.
        time_h=(stored["time"].to_numpy() - (batch.started_at or 0)) / times.HOUR,
        quality=pl.Series(QUALITY_NAMES).gather(stored["quality"]),
        sensor="sensor_id",
        filled=edges.search_sorted(stored["time"], side="right") % 2 == 1,
    )


def _conversions(db: Connection, plant: Plant, batch: StoredBatch) -> pl.DataFrame:
    """Return a row for each analyte and rate of each of the vessel's sensors, with its conversion for display."""
    units = AnalyteUnits(db)
    conversions = {
        (sensor.id, name): units.for_display(plant, name, units.of_rates.get(name) or sensor.unit_of(name))
        for sensor in sensors.on_vessel(db, batch.vessel_id)
        for name in (*sensor.analytes, *units.of_rates)
    }
    return pl.DataFrame(
        [(*key, each.unit, each.scale, each.offset) for key, each in conversions.items()],
        {"sensor_id": pl.Int64, "analyte": pl.String, "unit": pl.String, "scale": pl.Float64, "offset": pl.Float64},
        orient="row",
    )
