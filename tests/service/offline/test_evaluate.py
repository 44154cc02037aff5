"""What `evaluate` says of quality and of forecasts, and what `train` says of a weak model."""

import json

import pytest

from support import cli


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    assert cli("simulate", "--out", folder, "--batches", 2, "--step", "4h").code == 0
    files = "--online", folder / "online.csv", "--assays", folder / "assays.csv"
    return *files, "--target", "penicillin", "--method", "kta-lssvr"


def test_json_has_scores_by_quality_and_of_forecasts(given):
    summary = json.loads(cli("evaluate", *given, "--json").out)
    method, *baselines = summary["scores"]
    good, not_good = (method[key] or 0 for key in ("rmse_good", "rmse_not_good"))
    assert method["rmse"] ** 2 == pytest.approx((1 - method["not_good"]) * good**2 + method["not_good"] * not_good**2)
    assert {each["not_good"] for each in baselines} == {None}
    assert [(each["from_h"], each["to_h"]) for each in summary["forecasts"]] == [(0, 40), (40, 100), (100, 200)]
    # Each fold's model has one batch, which is too few for a good forecast.
    assert {each["not_good"] for each in summary["forecasts"]} == {1}


def test_the_text_and_the_page_show_them(given, tmp_path):
    ran = cli("evaluate", *given, "--report", tmp_path / "report.html")
    assert all(text in ran.out for text in ("rmse_not_good", "coverage_good", "age_curve_rmse", "last_slope_rmse"))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("RMSE when not good", "Last slope", "<td>40 to 100</td>"))


def test_train_warns_of_two_batches(given, tmp_path):
    assert "warning: m: The model was trained on only 2 batches" in cli("train", *given, "--out", tmp_path / "m").err
