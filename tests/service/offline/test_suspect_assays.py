import json

import polars as pl
import pytest

from softassay.lab.assays import decisions, queries
from support import cli, connected, push_plant

QUICK = "--target", "penicillin", "--method", "kta-lssvr"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Four simulated batches, in which the tenth titer has a misplaced decimal point."""
    folder = tmp_path_factory.mktemp("suspect")
    cli("simulate", "--same-materials", "--out", folder, "--batches", 4, "--step", "4h")
    assays = pl.read_csv(folder / "assays.csv")
    titer = next(name for name in assays.columns if name.startswith("penicillin"))
    assays[9, titer] = 12.5
    assays.write_csv(folder / "assays.csv")
    return "--online", folder / "online.csv", "--assays", folder / "assays.csv"


def test_train_and_evaluate_name_it_and_say_how_to_keep_it(files, tmp_path):
    for command in (("train", "--out", tmp_path / "model"), ("evaluate",)):
        said = cli(*command, *files, *QUICK).err
        assert "1 suspect assay" in said and "penicillin 12.5 at" in said and "--keep-suspect-assays" in said
    left_out, kept = (
        json.loads(cli("evaluate", *files, *QUICK, "--json", *more).out) for more in ((), ["--keep-suspect-assays"])
    )
    assert [each["value"] for each in left_out["suspect_assays"]] == [12.5] and kept["suspect_assays"] == []
    for without, including in zip(left_out["scores"], kept["scores"], strict=True):
        assert without["assays"] == including["assays"] - 1 and without["rmse"] < including["rmse"] / 4


def test_with_a_lab_delay_the_baselines_are_corrected_too(files):
    def errors(*options):
        scores = json.loads(cli("evaluate", *files, *QUICK, "--json", *options).out)["scores"]
        return {each["method"]: each["rmse"] for each in scores}

    alone, with_lab = errors(), errors("--lab-delay", "4h")
    assert all(with_lab[name] < 0.7 * alone[name] for name in ("age curve", "PLS"))


def test_retraining_names_it_until_a_person_accepts_it(files, tmp_path):
    home = push_plant(tmp_path / "home")
    assert cli("import", *files, "--home", home).code == 0

    def retrain(*options):
        ran = cli("model", "retrain", "titer", *QUICK, *options, "--home", home)
        assert ran.code == 0, ran.err
        return ran.err

    assert "Left out 1 suspect assay: penicillin 12.5 at" in retrain()
    assert "suspect" not in retrain("--keep-suspect-assays")
    with connected(home, writing=True) as db:
        decisions.accept(db, next(each.id for each in queries.list_assays(db) if each.value == 12.5), "test")
    assert "suspect" not in retrain()
