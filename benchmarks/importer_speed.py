"""Converting a historian's export, against polars reading it and parsing its timestamps.

python benchmarks/importer_speed.py
"""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from softassay.config.mapping import Mapping
from softassay.importer.convert import as_csv, convert

LAYOUT = "%Y-%m-%d %H:%M:%S"


def write(path, rows):
    index = pl.int_range(rows)
    pl.select(
        tag="F1.TAG" + (index % 20).cast(pl.String),
        time=(pl.datetime(2025, 1, 1) + pl.duration(seconds=index // 20)).dt.to_string(LAYOUT),
        value=np.random.default_rng(0).normal(50, 10, rows).round(4),
        status=pl.when(index % 1000 == 999).then(pl.lit("Bad")).otherwise(pl.lit("Good")),
    ).write_csv(path)


def best(work):
    return min(timeit.repeat(work, number=1, repeat=4))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path, seconds = Path(scratch) / "historian.csv", []
        for rows in (100_000, 1_000_000, 10_000_000):
            write(path, rows)
            peer = best(lambda: pl.read_csv(path).with_columns(pl.col("time").str.to_datetime(LAYOUT)))
            seconds.append(best(lambda: convert([path], Mapping())))
            printed = best(lambda: as_csv(convert([path], Mapping())[0]))
            print(
                f"{rows:,} rows: {seconds[-1] / peer:.1f} times polars' time, {printed / peer:.1f} with the CSV written"
            )
        print(f"ten times the rows: {seconds[1] / seconds[0]:.1f} and {seconds[2] / seconds[1]:.1f} times the time")
