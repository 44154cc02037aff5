"""When each batch of some files was inoculated, and from that the age of each row."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from softassay.common import times
from softassay.config.mapping import Mapping
from softassay.importer.grids import LINE
from softassay.importer.questions import Choice, Place, ask
from softassay.importer.tables import Table

# Files may disagree on a batch's start by this much before the start must be given.
SAME_START = 5 * times.MINUTE


def batch_starts(
    online: Sequence[Table], lab: Sequence[Table], listed: dict[str, tuple[int, Path]], mapping: Mapping
) -> tuple[dict[str, int], list[str]]:
    """Each batch's inoculation time, and notes on where it is from.

    It is taken from the first of these that gives it: the mapping, a list of starts, the ages in the lab's files, the
    ages in the online files, the batch's first row.
    """
    rows = pl.concat(table.rows.select("batch", "time") for table in online)
    first_rows: dict[str, int] = dict(rows.group_by("batch").agg(pl.col("time").min()).drop_nulls().rows())
    time_minus_age = (pl.col("time") - (pl.col("time_h") * times.HOUR).round().cast(pl.Int64)).drop_nulls().first()
    implied: dict[str, list[int]] = {}
    for table in (*lab, *online):
        for batch, start in table.rows.group_by("batch").agg(time_minus_age).drop_nulls().rows():
            implied.setdefault(batch, []).append(start)
    given = {name: times.from_typed(start, mapping.timezone) for name, start in mapping.starts.items()}
    for batch, starts in sorted(implied.items()):
        if batch not in {*given, *listed} and max(starts) - min(starts) > SAME_START:
            cause = f"the files of batch {batch} count their ages from different times, so its start is not known"
            moments = dict.fromkeys(times.to_datetime(start, mapping.timezone) for start in starts)
            raise ask("start", None, cause, *(_starting(batch, moment) for moment in moments))
    lists_used = {file for name, (_, file) in listed.items() if name not in given}
    from_ages = {batch: starts[0] for batch, starts in implied.items()}
    from_lists = {name: start for name, (start, _) in listed.items()}
    return first_rows | from_ages | from_lists | given, [f"batch starts are from {file}" for file in lists_used]


def with_ages(file: str, rows: pl.DataFrame, starts: dict[str, int]) -> pl.DataFrame:
    """The rows with an age each. A timestamp outranks the file's own age."""
    start = pl.col("batch").replace_strict(starts, default=None, return_dtype=pl.Int64)
    # polars divides by a constant through its reciprocal, which turns 3 h into 3.0000000000000004 h.
    age = rows.select(pl.col("time") - start).to_series().to_numpy() / times.HOUR
    rows = rows.with_columns(time_h=pl.lit(pl.Series(age, nan_to_null=True)).fill_null(pl.col("time_h")))
    if len(ageless := rows.filter(pl.col("time_h").is_null())):
        batch, example = ageless["batch"][0], datetime(2026, 3, 14, 9, 30, tzinfo=UTC)
        cause = f"the start of batch {batch} is not known"
        raise ask("start", Place(file, line=ageless[LINE][0]), cause, _starting(batch, example))
    return rows


def _starting(batch: str, moment: datetime) -> Choice:
    local = moment.replace(tzinfo=None, microsecond=0)
    return Choice(f"It started at {local:%Y-%m-%d %H:%M}", {"starts": {batch: local}})
