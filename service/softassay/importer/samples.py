"""Finding when and where the samples in an analyser's file were drawn."""

from dataclasses import replace

import polars as pl

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer.questions import Choice, ask
from softassay.importer.tables import Table

USUAL_PATTERN = r"(?P<batch>\w+)-(?P<time_h>\d+)h"


def with_sample_origins(table: Table, mapping: Mapping) -> Table:
    """The table with each row's batch and age taken from the pattern of its id.

    An analyser's other rows are left without a time, unless the mapping trusts the analyser.
    """
    rows, found = table.rows, {"batch": pl.lit(None, pl.String), "time_h": pl.lit(None, pl.Float64)}
    if mapping.sample_pattern:
        groups = rows["sample"].str.extract_groups(mapping.sample_pattern).struct.unnest()
        rows = rows.with_columns(
            pl.lit(cells).fill_null(pl.col("vessel")) for cells in groups if cells.name == "vessel"
        )
        for cells in groups:
            if cells.name == "batch":
                found["batch"] = pl.lit(cells)
            elif cells.name != "vessel":
                found["time_h"] = pl.lit(cells.cast(pl.Float64, strict=False) * (24 if cells.name == "day" else 1))
    trusted = mapping.trust_analyser or not table.analyser
    own = {
        key: pl.col(key) if trusted or (key == "batch" and mapping.batch) else pl.lit(None)
        for key in ("batch", "time", "time_h")
    }
    placed = rows.with_columns(
        batch=pl.coalesce(found["batch"], own["batch"]),
        time=pl.when(found["time_h"].is_null()).then(own["time"]).cast(pl.Int64),
        time_h=pl.coalesce(found["time_h"], own["time_h"]),
    )
    return replace(table, rows=placed)


def unknown_sample(sample: str | None) -> UserError:
    """The error for an analyser's result whose sample cannot be placed."""
    return ask(
        "sample",
        None,
        f"the file does not tell when and where {sample} was drawn, and no such sample is logged",
        Choice("Its id tells the batch and the age", {"sample_pattern": USUAL_PATTERN}),
        Choice("Samples are measured as they are drawn", {"trust_analyser": True}),
    )
