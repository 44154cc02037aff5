"""A home with a few tiny imported batches that differ in their tags."""

import polars as pl

from support import cli, push_plant

# By name, B1 is listed first, as the newest.
TAGS = {"B1": "base fresh", "B2": "base old", "B3": "base old", "B4": "base old", "B5": "base"}
ORDER = {"name": "tiny", "method": "kta-lssvr", "analytes": ["biomass"]}


def home_with_batches(folder):
    home = push_plant(folder / "home")
    for number, (name, tags) in enumerate(TAGS.items(), 1):
        ages = pl.DataFrame({"batch": name, "time_h": range(25)})
        growth = pl.col("time_h") * (1 + number / 10)
        ages.with_columns(**dict.fromkeys(tags.split(), growth)).write_csv(folder / "online.csv")
        ages[::4].with_columns(biomass=1 + growth / 2).write_csv(folder / "assays.csv")
        ran = cli("import", "--online", folder / "online.csv", "--assays", folder / "assays.csv", "--home", home)
        assert ran.code == 0, ran.err
    return home
