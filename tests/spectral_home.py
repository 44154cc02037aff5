"""Small batches with spectra whose one peak follows the biomass, as files and as pushed rows."""

from datetime import timedelta

import numpy as np
import polars as pl

from support import T0, cli, push_plant

AXIS = np.linspace(400, 1180, 40)
PEAK = 800
AGES = np.arange(0, 24.1, 0.5)


def biomass(number, ages):
    return 1 + ages * (0.3 + 0.2 * (number % 3)) + (1 + np.sin(ages / 3 + 2 * number))


def intensities(number, ages):
    peak, background = np.exp(-(((AXIS - PEAK) / 40) ** 2)), 30 + 10 * np.exp(-(((AXIS - 550) / 90) ** 2))
    noise = np.random.default_rng(number).normal(0, 0.05, (len(ages), len(AXIS)))
    return (np.outer(biomass(number, ages), peak) + background + noise).astype(np.float32)


def write_files(folder, numbers):
    """Return the options for the batches' files. Their spectra are taken between the rows of readings."""
    folder.mkdir(exist_ok=True)
    tables = {"online": [], "spectra": [], "assays": []}
    for number in numbers:
        temp = 30 + np.random.default_rng(number).normal(0, 0.3, len(AGES))
        tables["online"].append(pl.DataFrame({"batch": f"B{number}", "time_h": AGES, "temp [degC]": temp}))
        ages = AGES[:-1] + 0.25
        channels = pl.DataFrame(intensities(number, ages), [f"{each:g}" for each in AXIS], orient="row")
        tables["spectra"].append(pl.DataFrame({"batch": f"B{number}", "time_h": ages}).hstack(channels))
        ages = AGES[2::6]
        results = {"batch": f"B{number}", "time_h": ages, "biomass [g/L]": biomass(number, ages)}
        tables["assays"].append(pl.DataFrame(results))
    for kind, parts in tables.items():
        pl.concat(parts).write_csv(folder / f"{kind}.csv")
    return {kind: [f"--{kind}", folder / f"{kind}.csv"] for kind in tables}


def plant_with_probe(folder):
    home = push_plant(folder, {"temp": "degC"}, step="30min")
    probe = 'raman = { kind = "spectrum", axis = { first = 400, last = 1180, channels = 40 } }\n'
    settings = home / "plant.toml"
    text = settings.read_text().replace("temp = {", f"{probe}temp = {{")
    settings.write_text(text.replace('"push"\n', '"push"\ntrust_clock = true\ntimeout = "2h"\n', 1))
    return home


def run(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.err
    return ran


def home_with_spectra(folder):
    home, files = plant_with_probe(folder / "home"), write_files(folder / "past", range(1, 5))
    run("import", *files["online"], *files["spectra"], *files["assays"], "--home", home)
    return home


def pushed(name, number, spectra_until_h=24, start=T0):
    """Return a batch's rows, with two spectra in each frame."""
    ages = np.arange(0, 24.1, 0.25)
    return [
        {"time": (start + timedelta(hours=age)).isoformat(), "batch": name, "time_h": age, "temp": 30 + np.sin(age) / 4}
        | ({"raman": spectrum} if age <= spectra_until_h else {})
        for age, spectrum in zip(ages.tolist(), intensities(number, ages).tolist(), strict=True)
    ]
