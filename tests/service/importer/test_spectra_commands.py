"""The file commands with spectra and standards."""

import json

import numpy as np
import polars as pl
import pytest

from support import cli

AXIS = np.arange(900, 1500, 10)
AGES = np.arange(12.0)
GLUCOSE = 30 - 2 * AGES


def with_spectra(labels, glucose):
    noise = np.random.default_rng(len(glucose)).normal(0, 0.01, (len(glucose), len(AXIS)))
    spectra = 50 * np.exp(-(((AXIS - 1350) / 90) ** 2)) + np.outer(glucose, np.exp(-(((AXIS - 1100) / 40) ** 2)))
    return pl.DataFrame(labels).hstack(pl.DataFrame(spectra + noise, list(map(str, AXIS)), orient="row"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, known = tmp_path_factory.mktemp("spectra"), np.linspace(0, 40, 15)
    with_spectra({"glucose": known}, known).write_csv(folder / "standards.csv")
    with_spectra({"batch": "B1", "time_h": AGES}, GLUCOSE).write_csv(folder / "spectra.csv")
    pl.DataFrame({"batch": "B1", "time_h": AGES, "glucose": GLUCOSE + 10}).write_csv(folder / "assays.csv")
    pl.DataFrame({"batch": "B1", "time_h": AGES, "ph": 7 - AGES / 10}).write_csv(folder / "online.csv")
    channels = ",".join(map(str, range(2100)))
    (folder / "wide.csv").write_text(f"batch,time_h,{channels}\nB1,0,{channels}\n")
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    options = ["--target", "glucose", "--range", "1450:950", "--out", folder / "model"]
    return cli("train", "--standards", folder / "standards.csv", *options)


@pytest.fixture(autouse=True)
def in_folder(folder, trained, monkeypatch):
    monkeypatch.chdir(folder)


def test_a_model_from_standards_estimates_at_each_spectrum(trained):
    assert "on 15 standards. It needs spectra that cover 950 to 1450" in trained.err
    estimates = pl.read_csv(cli("predict", "model", "--spectra", "spectra.csv").out.encode())
    assert estimates["time_h"].to_list() == AGES.tolist()
    assert estimates["value"].to_numpy() == pytest.approx(GLUCOSE, abs=1)


def test_evaluate_does_not_train_on_the_only_batch():
    files = ["--standards", "standards.csv", "--spectra", "spectra.csv", "--assays", "assays.csv"]
    scores = json.loads(cli("evaluate", *files, "--target", "glucose", "--json").out)["scores"]
    # The assays are 10 above the standards' scale, which training on any of them would take away.
    assert {each["method"]: each["rmse"] for each in scores} == pytest.approx({"auto": 10, "PLS": 10}, abs=1)


@pytest.mark.parametrize("name", ["spectra.csv", "standards.csv"])
def test_convert_prints_tidy_spectra(name):
    printed, given = pl.read_csv(cli("convert", "--spectra", name).out.encode()), pl.read_csv(name)
    assert printed.columns == given.columns
    assert printed[:, 1:].to_numpy() == pytest.approx(given[:, 1:].to_numpy(), rel=1e-6)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model --online online.csv", "give them with --spectra"),
        ("predict model --spectra standards.csv", "has no batch or time"),
        ("convert wide.csv", "wide.csv holds spectra; give it with --spectra"),
        ("predict model --online wide.csv", "wide.csv holds spectra; give it with --spectra"),
        ("explain model --spectra spectra.csv", "uses only spectra"),
        ("predict model", "with --online, their spectra with --spectra"),
        ("train --spectra spectra.csv --target glucose --out x", "with --assays"),
        ("train --standards standards.csv --target xylose --out x", "xylose"),
        ("train --standards standards.csv --target glucose --range 950 --out x", "as in 950:1500"),
        ("train --online online.csv --assays assays.csv --target glucose --range 1:2 --out x", "--range chooses"),
        ("evaluate --standards standards.csv --target glucose", "add --spectra and --assays"),
    ],
)
def test_a_mistake_is_named(command, message):
    ran = cli(*command.split())
    assert ran.code and message in ran.err


def test_spectra_are_refused_by_a_model_without_them():
    options = ["--assays", "assays.csv", "--target", "glucose", "--method", "pls", "--out", "plain"]
    assert not cli("train", "--online", "online.csv", *options).code
    assert "does not use spectra" in cli("predict", "plain", "--online", "online.csv", "--spectra", "spectra.csv").err


def test_a_model_without_tags_gives_rates(folder):
    (folder / "rates.toml").write_text('[rates]\nq = { kind = "uptake", of = "glucose", unit = "g/L/h" }\n')
    options = ["--target", "glucose", "--units", "glucose=g/L", "--out", "with_unit"]
    assert not cli("train", "--standards", "standards.csv", *options).code
    ran = cli("predict", "with_unit", "--spectra", "spectra.csv", "--mapping", "rates.toml")
    assert pl.read_csv(ran.out.encode())["analyte"].to_list() == ["glucose", "q"] * len(AGES)
