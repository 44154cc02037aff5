"""A model with inputs per litre holds at another scale."""

import numpy as np
import polars as pl

from support import cli

PER_LITRE = ("feed", "base", "aeration", "power", "heat")


def test_a_model_from_100_litres_is_as_good_at_1000_and_as_sure(tmp_path):
    formulas = [f'{name}_per_litre = "{name} / volume"' for name in PER_LITRE]
    (tmp_path / "m.toml").write_text("\n".join(["[formulas]", *formulas, 'relative_volume = "volume / start_volume"']))
    for name, batches, seed, scale in (("past", 6, 0, 1), ("small", 3, 1, 1), ("large", 3, 1, 10)):
        options = "--batches", batches, "--seed", seed, "--scale", scale, "--hours", 200, "--step", "2h"
        assert cli("simulate", "--out", tmp_path / name, "--same-materials", *options).code == 0

    def files(folder):
        return "--online", tmp_path / folder / "online.csv", "--conditions", tmp_path / folder / "conditions.csv"

    inputs = ",".join(["do", "co2", "relative_volume", *(f"{name}_per_litre" for name in PER_LITRE)])
    options = "--target", "biomass", "--inputs", inputs, "--mapping", tmp_path / "m.toml", "--out", tmp_path / "model"
    trained = cli("train", *files("past"), "--assays", tmp_path / "past" / "assays.csv", *options)
    assert trained.code == 0, trained.err

    def scores(folder):
        truth = pl.read_csv(tmp_path / folder / "truth.csv")
        both = cli("predict", tmp_path / "model", *files(folder)).table.join(truth, on=["batch", "time_h"])
        error = (both["value"] - both["biomass"]).to_numpy()
        return np.sqrt(np.mean(error**2)) / both["biomass"].std(), (both["quality"] == "good").mean()

    (small_error, small_good), (large_error, large_good) = scores("small"), scores("large")
    assert pl.read_csv(tmp_path / "large" / "online.csv")["volume"].min() > 900
    assert large_error <= 1.2 * small_error < 0.2
    assert large_good >= 0.95 * small_good > 0.4
