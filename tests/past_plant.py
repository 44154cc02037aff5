"""A home whose past batches have all that an export must carry: totalisers, conditions, additions and doubtful data."""

import numpy as np
import polars as pl
from sqlalchemy import update

from softassay.store.tables import assays
from support import cli, connected, push_plant

# A spreadsheet would run the third name. The fourth batch is long enough for training to thin it.
NAMES = ["B1", "B2", "=1+1", "long", "spoilt", "B6"]
TAGS = {"temp": "degC", "base": "mL"}


def _online(number, name):
    random = np.random.default_rng(number)
    ages = np.linspace(0, 24, 4321 if name == "long" else 49)
    total = (1 + number / 10) * ages**1.5 + 90 * (ages > 8)
    # The counter starts where the last batch left it, takes a large dose at 8 h, and is reset at 16 h.
    count = np.where(ages > 16, total - total[ages <= 16][-1], total + 100 * number)
    columns = {"batch": name, "time_h": ages, "temp [degC]": 30 + random.normal(0, 0.3, len(ages)), "base [mL]": count}
    return pl.DataFrame(columns | ({"extra": ages} if name == "B2" else {}))


def home_with_past(folder):
    home = push_plant(folder / "home", TAGS)
    plant = home / "plant.toml"
    text = plant.read_text().replace('unit = "mL"', 'unit = "mL", kind = "total", range = [0, 900]')
    plant.write_text(f'{text}[formulas]\nper_litre = "base / start_volume"\n')
    for number, name in enumerate(NAMES):
        online = _online(number, name)
        if number % 2:
            start = pl.datetime(2024, 3, 20 + 2 * number, 9, time_zone="UTC")
            online = online.with_columns(time=start + pl.duration(milliseconds=(pl.col("time_h") * 3.6e6).round()))
        ages = np.arange(2.0, 25, 4)
        tables = {
            "online": online,
            "assays": pl.DataFrame({"batch": name, "time_h": ages, "biomass": 1 + (1 + number / 10) * ages / 3}),
            "conditions": pl.DataFrame(
                {"batch": name, "strain": ["K12", "-x"][number % 2], "start_volume": 2 + number}
            ),
            "additions": pl.DataFrame({"batch": name, "time_h": 12.0, "volume": 0.1, "biomass": 0.5}),
        }
        for kind, table in tables.items():
            table.write_csv(folder / f"{kind}.csv")
        ran = cli(
            "import", *(word for kind in tables for word in (f"--{kind}", folder / f"{kind}.csv")), "--home", home
        )
        assert ran.code == 0, ran.err
    with connected(home, writing=True) as db:
        db.execute(update(assays).where(assays.c.id == 2).values(held=True))
    return home
