"""What earlier releases stored still opens, and means the same. See README.md in this folder."""

import hashlib
import json
import shutil
from pathlib import Path

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from released_homes import RELEASES, assert_rows_kept, copy_home, released_rows
from softassay_models import modelfile
from support import Databases, cli, new_home

PASSWORD, TOKEN = "password only for tests", "sa_token-only-for-tests"
METHODS = ("auto", "kta-lssvr", "mlssvr", "gra-kfcm-drvm")
NUMBERS = {"rel": 1e-7, "abs": 1e-9}
# The service words these anew for each answer, so they may be reworded. Stored text is always compared.
WORDED_ON_ANSWERING = {"action"}
RELEASED_MIGRATIONS = {"0001_initial.py": "30479ec35184667ebcfbda2b79ddac457c872864175f7a09140c014d1c4ac335"}

for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def assert_contains(today, released, where):
    """Today's answer may have more keys than the released one, and must otherwise be the same."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in today, f"{where} has lost {key}"
            if not (key in WORDED_ON_ANSWERING and where.startswith("/alarms")):
                assert_contains(today[key], value, f"{where} {key}")
    elif isinstance(released, list):
        assert len(today) == len(released), where
        for index, (ours, theirs) in enumerate(zip(today, released, strict=True)):
            assert_contains(ours, theirs, f"{where} {index}")
    elif isinstance(released, float):
        assert today == pytest.approx(released, **NUMBERS), where
    else:
        assert today == released, where


def succeed(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.err


@pytest.fixture(params=["opened on sqlite", "restored on sqlite", "moved to postgresql", "restored on postgresql"])
def home(request, release, tmp_path, monkeypatch):
    """The release's data, brought into today's code in each of the ways that a user can."""
    server = request.getfixturevalue("postgres") if request.param.endswith("postgresql") else None
    monkeypatch.setattr(Databases, "server", server)
    folder = new_home(tmp_path / "home")
    if request.param.startswith("restored"):
        succeed("restore", shutil.copy(release / "backup.zip", tmp_path), "--home", folder)
    else:
        copy_home(release, folder)
    if request.param.startswith("moved"):
        succeed("move", "--home", folder)
    succeed("model", "list", "--home", folder)
    return folder


@pytest.mark.parametrize("name", RELEASED_MIGRATIONS)
def test_a_released_migration_is_never_edited(name):
    text = (Path(__file__).parents[2] / "migrations" / "versions" / name).read_text(encoding="utf-8")
    assert hashlib.sha256(text.encode()).hexdigest() == RELEASED_MIGRATIONS[name]


@for_each_release
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["alone", "corrected"])
def test_a_model_gives_the_estimates_that_it_gave(release, method, kind, tmp_path):
    folder = release / "models"
    options = ["--online", folder / "online.csv", "--at", folder / "at.csv"]
    if kind == "corrected":
        options += ["--assays", folder / "assays.csv", "--lab-delay", "4h", "--additions", folder / "additions.csv"]
    released = pl.read_csv(folder / f"{method}.{kind}.csv").drop("reason")
    original, saved_again = folder / f"{method}.model", tmp_path / "again.model"
    saved_again.write_bytes(modelfile.dumps(modelfile.loads(original.read_bytes())))
    for file in (original, saved_again):
        today = cli("predict", file, *options).table.select(released.columns)
        assert_frame_equal(today, released, rel_tol=NUMBERS["rel"], abs_tol=NUMBERS["abs"])


@for_each_release
def test_the_home_has_rows_in_every_table(release):
    rows = released_rows(release)
    assert rows and all(rows.values())
    assert any(duty["report"] for duty in rows["duties"])
    assert {assay["status"] for assay in rows["assays"]} == {"valid", "undecided", "replaced", "void"}


@for_each_release
def test_every_row_and_column_is_kept(release, home):
    assert_rows_kept(release, home)


@for_each_release
def test_the_service_answers_and_continues_as_the_release_did(release, home, serve):
    service = serve(home)
    for path, answer in json.loads((release / "answers.json").read_text()).items():
        assert_contains(service.http.get(path).raise_for_status().json(), answer, path)

    continuation = json.loads((release / "continuation.json").read_text())
    service.post("/vessels/R1/readings", {"rows": continuation["readings"]})
    for sensor, estimates in continuation["estimates"].items():
        assert estimates
        today = service.get("/batches/running/estimates", sensor=sensor)["items"][-len(estimates) :]
        without_wording = [{key: value for key, value in each.items() if key != "reason"} for each in estimates]
        assert_contains(today, without_wording, f"sensor {sensor}")

    with httpx.Client(base_url=f"{service.url}/api/v1", headers={"X-Requested-With": "x"}, trust_env=False) as client:
        assert client.get("/batches").status_code == 401
        assay = {"batch": "running", "time_h": 150, "analyte": "biomass", "value": 12}
        assert client.post("/assays", json=assay, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 201
        assert client.post("/session", json={"name": "engineer", "password": PASSWORD}).is_success
        assert client.get("/batches").status_code == 200
