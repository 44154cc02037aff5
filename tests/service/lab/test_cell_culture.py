"""A 14-day culture with one assay a day and bolus feeds by hand, through the command line."""

import numpy as np
import polars as pl
import pytest

from support import cli

ANALYTES = ("glucose", "lactate", "viable_cells")

pytestmark = pytest.mark.usefixtures("backend")


def culture(name, rng):
    """Hourly truth, online tags, daily assays drawn just before any feed, and the feeds."""
    glucose, lactate, cells, volume = rng.normal(6, 0.2), 0.1, rng.normal(0.5, 0.04), 2.0
    growth, appetite = rng.normal(0.03, 0.002), rng.normal(0.006, 0.0004)
    truth, online, assays, feeds = [], [], [], []
    for hour in range(14 * 24 + 1):
        row, state = {"batch": name, "time_h": float(hour)}, dict(zip(ANALYTES, (glucose, lactate, cells), strict=True))
        truth.append(row | state)
        online.append(
            row
            | {"oxygen": cells * rng.normal(1, 0.02), "base": lactate * rng.normal(1, 0.02), "ph": rng.normal(7, 0.01)}
        )
        if hour % 24 == 0:
            assays.append(row | {key: value * rng.normal(1, 0.02) for key, value in state.items()})
            if glucose < 4:
                added = volume * rng.uniform(3, 5) / 400
                feeds.append(
                    row | {"volume [mL]": 1000 * added, "broth_volume": None if feeds else volume, "glucose": 400.0}
                )
                glucose, lactate, cells = (
                    (volume * c + added * fed) / (volume + added)
                    for c, fed in ((glucose, 400), (lactate, 0), (cells, 0))
                )
                volume += added
        rate = growth * (1 - cells / 15) - 0.004 * (hour > 220)
        glucose, lactate, cells = glucose - appetite * cells, lactate + 0.12 * max(rate, 0) * cells, cells * (1 + rate)
    return truth, online, assays, feeds


def write(folder, names, seed):
    rng = np.random.default_rng(seed)
    tables = zip(*(culture(name, rng) for name in names), strict=True)
    for kind, batches in zip(("truth", "online", "assays", "additions"), tables, strict=True):
        pl.DataFrame([row for batch in batches for row in batch]).write_csv(folder / f"{kind}.csv")
    return [word for kind in ("online", "assays", "additions") for word in (f"--{kind}", folder / f"{kind}.csv")]


@pytest.fixture(scope="module")
def model_file(tmp_path_factory, backend):
    folder = tmp_path_factory.mktemp("culture")
    ran = cli("train", *write(folder, "ABCDEF", seed=0), "--target", *ANALYTES, "--out", folder / "model")
    assert ran.code == 0, ran.err
    return folder / "model"


def test_after_a_bolus_the_true_glucose_is_inside_the_interval(model_file, tmp_path):
    made = cli("predict", model_file, *write(tmp_path, "XYZ", seed=1), "--lab-delay", "1h").table
    both = made.filter(analyte="glucose").join(pl.read_csv(tmp_path / "truth.csv"), on=["batch", "time_h"])
    fed = pl.read_csv(tmp_path / "additions.csv").select("batch", pl.col("time_h") + 1)
    after = both.join(fed, on=["batch", "time_h"])
    assert len(after) > 10
    assert after["glucose"].is_between(after["lower"], after["upper"]).all()
    # A bolus is 3 to 5 g/L, so an interval that merely spanned it would be wider than this.
    assert (after["upper"] - after["lower"]).max() < 2.5
    assert (both["value"] - both["glucose"]).abs().mean() < 0.25


def test_a_sample_is_before_the_feed_unless_it_says_otherwise(model_file, tmp_path):
    write(tmp_path, "X", seed=1)
    (tmp_path / "feed.csv").write_text("batch,time_h,volume,broth_volume,glucose\nX,48,0.02,1.98,400\n")
    (tmp_path / "at.csv").write_text("batch,time_h,after_feed\nX,48,no\nX,48,yes\n")
    files = "--online", tmp_path / "online.csv", "--additions", tmp_path / "feed.csv", "--at", tmp_path / "at.csv"
    before, after = cli("predict", model_file, *files).table["value"].to_numpy().reshape(2, 3)
    np.testing.assert_allclose(after, 0.99 * before + [4, 0, 0])


def test_a_first_addition_needs_the_broth_s_volume(model_file, tmp_path):
    files = write(tmp_path, "X", seed=1)
    (tmp_path / "additions.csv").write_text("batch,time_h,volume,glucose\nX,48,0.02,400\n")
    assert "line 2: a batch's first addition needs broth_volume" in cli("predict", model_file, *files).err
