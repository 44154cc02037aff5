"""The results in assay files, as records in which the replicates of a sample are together."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from softassay.common.errors import UserError
from softassay.common.times import HOUR
from softassay.config.fields import LOG_COLUMNS
from softassay.importer.grids import LINE
from softassay.importer.numbers import UNREADABLE
from softassay.importer.sheets import not_a_number
from softassay.importer.tables import Table
from softassay.preparation.assembly import AssayRecord
from softassay.preparation.names import find_name, look_up
from softassay.preparation.replicates import Replicate

# What each log column means where it is empty.
NOT_LOGGED = {"known_h": -math.inf, "withdrawn_h": math.inf, "accepted_h": math.inf}


def assay_records(
    tables: Sequence[Table], units: Mapping[str, str | None], wanted: Sequence[str], with_withdrawn: bool
) -> dict[str, list[AssayRecord]]:
    """Each batch's records of the `wanted` analytes, from tables whose rows all have a batch and an age.

    `units` gives the unit for values that have none.
    """
    samples: dict[tuple[object, ...], list[Replicate]] = {}
    records: dict[str, list[AssayRecord]] = {}
    for table in tables:
        rows = table.long() if with_withdrawn else table.long().filter(pl.col("withdrawn_h").is_null())
        rows = rows.with_columns(pl.col(key).fill_null(default) for key, default in NOT_LOGGED.items())
        names = rows["name"].unique().drop_nulls()
        analytes = {name: analyte for name in names if (analyte := find_name(name, wanted)) is not None}
        rows = rows.filter(pl.col("name").is_in(list(analytes)))
        columns = LINE, "batch", "time_h", "name", "value", "unit", "flag", *LOG_COLUMNS
        for line, batch, time_h, name, value, unit, flag, *log_h in rows.select(columns).iter_rows():
            if flag == UNREADABLE:
                raise UserError(not_a_number(table.name, name, line))
            if value is None:
                continue
            analyte = analytes[name]
            sample = batch, round(time_h * HOUR), analyte, *log_h
            if sample not in samples:
                samples[sample] = []
                logged = dict(zip(LOG_COLUMNS, log_h, strict=True))
                record = AssayRecord(time_h=time_h, analyte=analyte, replicates=samples[sample], **logged)
                records.setdefault(batch, []).append(record)
            samples[sample].append(Replicate(value, unit or look_up(name, units), flag))
    return records
