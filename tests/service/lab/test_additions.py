"""Additions and notes one step after their entry: corrected, voided, entered again, or outside their batch."""

import io
import itertools
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sqlalchemy import text

from released_homes import RELEASES, copy_home, engine_of
from softassay.importer.datasets import Dataset
from softassay.lab.ledgers import ledger_of
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Addition, mass_balance
from support import T0, Running, cli, connected, push_plant, pushed_rows, refusal

WHY = {"reason": "typo"}
GLUCOSE = [Variable("glucose", "g/L")]
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(push_plant(tmp_path_factory.mktemp("additions") / "home"))
    yield running
    running.kill()


class Batch:
    """An ended batch of 50 h."""

    def __init__(self, service):
        number = next(NUMBERS)
        self.service, self.name, self.zero = service, f"B{number}", T0 + timedelta(hours=100 * number)
        self.route = f"/batches/{self.name}"
        made = service.post("/batches", {"name": self.name, "vessel": "R1", "start": self.at(0), "end": self.at(50)})
        self.id, self.start = made["id"], 0

    def at(self, hour):
        return (self.zero + timedelta(hours=hour)).isoformat()

    def post(self, path, body):
        return self.service.http.post(self.route + path, json=body)

    def feed(self, hour, volume, broth=None):
        body = {"time": self.at(hour), "volume": volume, "broth_volume": broth, "concentrations": {"glucose": 500}}
        return self.post("/additions", body)

    def listed(self, *keys):
        return [tuple(each[key] for key in keys) for each in self.service.get(f"{self.route}/additions")["items"]]

    def glucose(self):
        """What the additions make of 16 g/L, in the ledger that the engine and training get."""
        start = round((self.zero.timestamp() + 3600 * self.start) * 1000)
        with connected(self.service.home) as db:
            dilution, added = mass_balance(ledger_of(db, self.id, start, GLUCOSE).additions, np.array([60.0]), 1)
        return round((16 * dilution + added).item(), 1)


@pytest.fixture
def batch(service):
    return Batch(service)


def test_a_later_addition_follows_a_broth_volume_that_is_entered_again(batch):
    first = batch.feed(10, 1, 10).json()["items"][0]["id"]
    batch.feed(20, 2)
    assert batch.glucose() == 127.7
    batch.post(f"/additions/{first}/void", WHY)
    assert batch.listed("broth_volume", "counts") == [(10, False), (None, True)]
    assert batch.feed(10, 1, 100).json()["broth_volume"] == 103
    assert batch.glucose() == 30.1
    assert batch.listed("broth_volume", "broth_volume_stated")[1:] == [(100, True), (101, False)]


def test_a_repeat_is_reported_and_never_doubles_the_feed(batch):
    assert [batch.feed(10, 1, broth).status_code for broth in (10, 10, None)] == [201, 200, 200]
    assert "correct that one" in refusal(batch.feed(10, 1, 100), 409)
    assert batch.feed(10, 1, 11).status_code == 201


def test_a_correction_keeps_what_it_does_not_name_and_a_file_does_not_undo_it(batch, service):
    sheet = {"file": ("feeds.csv", f"batch,time_h,volume,broth_volume,glucose\n{batch.name},10,1,10,500\n")}
    service.post("/additions/uploads", files=sheet)
    [(first,)] = batch.listed("id")
    assert "larger than the broth" in refusal(batch.post(f"/additions/{first}/correct", WHY | {"volume": 20}), 422)
    assert batch.post(f"/additions/{first}/correct", WHY | {"broth_volume": 100}).status_code == 201
    assert "replaced" in refusal(batch.post(f"/additions/{first}/correct", WHY | {"volume": 2}), 409)
    assert service.post("/additions/uploads", files=sheet)["added"] == 0
    assert batch.listed("status", "time_h", "broth_volume") == [("replaced", 10, 10), ("valid", 10, 100)]
    assert batch.glucose() == 20.8
    (entry,) = [each for each in service.get("/audit")["items"] if each["action"] == "addition corrected"]
    assert (entry["old"]["broth volume"], entry["new"]["broth volume"]) == ("10 L", "100 L")


def test_additions_outside_a_corrected_period_do_not_count(batch, service):
    batch.feed(5, 1, 10), batch.feed(20, 1, 100), batch.feed(45, 1)
    service.http.patch(batch.route, json=WHY | {"start": batch.at(8), "end": batch.at(40)}).raise_for_status()
    batch.start = 8
    assert batch.listed("outside", "counts") == [("before the start", False), (None, True), ("after the end", False)]
    assert batch.glucose() == 20.8
    assert pl.read_csv(io.BytesIO(service.csv(f"{batch.route}/additions")))["time_h"].to_list() == [12]


def test_files_take_the_start_volume_and_leave_out_additions_before_the_inoculation(tmp_path):
    texts = {
        "online": "batch,time_h,ph\nA,0,7\nA,9,7\n",
        "additions": "batch,time_h,volume,glucose\nA,-2,1,500\nA,2,1,500\nA,4,2,500\n",
        "conditions": "batch,start_volume [mL]\nA,3000\n",
    }
    for name, content in texts.items():
        (tmp_path / f"{name}.csv").write_text(content)
    dataset = Dataset.read(
        [tmp_path / "online.csv"], additions=[tmp_path / "additions.csv"], conditions=[tmp_path / "conditions.csv"]
    )
    (read,) = dataset.batches([Variable("ph", None)], GLUCOSE)
    assert [(each.time_h, each.share) for each in read.additions] == [(2, 1 / 4), (4, 2 / 6)]


def test_an_upgrade_clears_only_the_volumes_that_deriving_gives_again(tmp_path):
    home = copy_home(RELEASES[0], tmp_path)
    # The home has 1 L into 100 L, and a voided 1 L into 100 L after it.
    copy = text(
        "INSERT INTO additions (batch_id, time, volume, broth_volume, concentrations, status, entered_at, entered_by) "
        "SELECT batch_id, time + :later, 2, :broth, '{}', 'valid', entered_at, entered_by FROM additions WHERE id = 2"
    )
    with engine_of(home).begin() as db:
        db.execute(copy, [{"later": later, "broth": broth} for later, broth in enumerate((101, 103, 90, 92), 1)])
    assert cli("model", "list", "--home", home).code == 0
    with engine_of(home).connect() as db:
        stated = db.scalars(text("SELECT broth_volume FROM additions ORDER BY id")).all()
    assert stated == [100, 100, None, None, 90, None]


def test_a_note_is_corrected_voided_and_restored(batch, service):
    note = f"/notes/{batch.post('/notes', {'text': 'fome'}).json()['items'][0]['id']}"
    for _ in range(2):
        assert batch.post(f"{note}/correct", WHY | {"text": "foam"}).json()["items"][0]["text"] == "foam"
    assert batch.post(f"{note}/void", WHY).json()["items"][0]["status"] == "void"
    assert "already void" in refusal(batch.post(f"{note}/void", WHY), 409)
    assert "restore it first" in refusal(batch.post(f"{note}/correct", WHY | {"text": "x"}), 409)
    (restored,) = batch.post(f"{note}/restore", WHY).json()["items"]
    assert (restored["text"], restored["status"]) == ("foam", "valid")
    assert Batch(service).post(f"{note}/void", WHY).status_code == 404
    actions = [each["action"] for each in service.get("/audit")["items"] if each["action"].startswith("note")]
    assert actions == ["note restored", "note voided", "note corrected", "note added"]


def test_additions_follow_a_start_volume_that_the_source_gives_late(tmp_path, serve, model, past):
    plant = push_plant(tmp_path / "home") / "plant.toml"
    plant.write_text(plant.read_text() + '[vessels.R2.conditions]\nstart_volume = { unit = "L" }\n')
    service, rows = serve(plant.parent), pushed_rows(past[0])
    service.deploy(model, "R2")

    def glucose_after(first, last, **conditions):
        for row in rows[first:last]:
            service.post("/vessels/R2/readings", {"rows": [row | conditions]})
        return service.get("/batches/live/estimates", analyte="glucose")["items"][-1]["value"]

    glucose_after(0, 4)
    feed = {"time_h": 1, "volume": 1, "broth_volume": 10, "concentrations": {"glucose": 500}}
    first = service.post("/batches/live/additions", feed)["items"][0]["id"]
    service.post("/batches/live/additions", feed | {"time_h": 2, "broth_volume": None})
    service.post(f"/batches/live/additions/{first}/void", WHY)
    assert glucose_after(4, 5) is None
    fed = replace(past[0], additions=[Addition(time_h=2, share=0.01, concentrations=(0, 0, 500))])
    assert glucose_after(5, 9, start_volume=99) == pytest.approx(model.predict(fed).value[7, 2])
