"""Applying plant.toml to a running service with pushed vessels, and renaming while it runs."""

import pytest

from browser import layout_faults, watched_page
from softassay.plant_changes import applying
from support import TOKEN, Running, cli, connected, push_plant, pushed_rows, refusal, wait_for

R3 = '[vessels.R3]\nsource = "second"\ntags.x = { unit = "L" }\n[sources.second]\nkind = "push"\n'
ROW = {"time": "2024-03-01T00:00:00Z", "x": 1.0}


class Plant:
    """R1 runs a sensor through one batch, from test to test."""

    def __init__(self, service, batch):
        self.service, self.batch, self.pushed = service, batch, 0
        self.toml = service.home / "plant.toml"
        self.original = self.toml.read_text()

    def edit(self, old, new):
        assert old in self.toml.read_text()
        self.toml.write_text(self.toml.read_text().replace(old, new))

    def command(self, *words):
        return cli("plant", *words, "--home", self.service.home)

    def push(self, vessel="R1", renamed=None):
        """Push three more rows. Return the vessel's estimates by analyte."""
        rows = pushed_rows(self.batch, slice(self.pushed, self.pushed + 3))
        rows = [{(renamed or {}).get(name, name): value for name, value in row.items()} for row in rows]
        self.pushed += 3
        self.service.post(f"/vessels/{vessel}/readings", {"rows": rows})
        return {each["analyte"]: each for each in self.service.get(f"/vessels/{vessel}")["estimates"]}

    def audited(self):
        return self.service.get("/audit", action="plant.toml applied")["items"]

    def assert_no_frame_is_lost(self):
        assert not self.service.get("/batches/live/trend")["gaps"]
        frames = self.service.get("/batches/live/frames", limit=1000)["items"]
        assert [frame["time_h"] for frame in frames] == list(range(round(self.batch.time_h[self.pushed - 1])))


@pytest.fixture(scope="module")
def running(tmp_path_factory, model, past):
    home = push_plant(tmp_path_factory.mktemp("applying") / "home")
    toml = home / "plant.toml"
    toml.write_text(toml.read_text().replace('kind = "push"', 'kind = "push"\ntrust_clock = true\ntimeout = "9h"'))
    service = Running(home)
    service.deploy(model, "R1")
    yield Plant(service, past[0])
    service.kill()


@pytest.fixture
def plant(running):
    running.push()
    yield running
    running.toml.write_text(running.original)
    assert running.command("apply").code == 0
    running.push()
    running.assert_no_frame_is_lost()


def test_a_new_vessel_is_not_applied_yet_then_runs_and_the_old_file_undoes_it(plant):
    service = plant.service

    def push_to_r3():
        return service.http.post("/vessels/R3/readings", json={"rows": [ROW]})

    plant.toml.write_text(plant.original + R3)
    wait_for(lambda: "'R3' is in plant.toml, but the file is not applied yet" in refusal(push_to_r3(), 404))
    checked = plant.command("check")
    assert 'added: vessels.R3 = { source = "second", tags = { x = { unit = "L" } } }' in checked.out
    assert "is not applied yet" in checked.err and "interrupted" not in checked.out

    applied = plant.command("apply", "--reason", "a third vessel")
    assert (applied.out, applied.err) == (checked.out, "Applied plant.toml to 1 running instance.\n")
    later = ROW | {"time": "2024-03-01T02:00:00Z"}
    service.post("/vessels/R3/readings", {"rows": [ROW, later]})
    wait_for(lambda: service.get("/vessels/R3")["time"])
    assert "applied already" in plant.command("apply").err and not service.post("/plant/apply")["changed"]
    (entry,) = plant.audited()
    assert (entry["reason"], entry["new"]["sources.second"]) == ("a third vessel", '{ kind = "push" }')
    assert service.log.read_text().count("differs from what is running") == 1

    plant.toml.write_text(plant.original)
    assert service.post("/plant/apply")["failures"] == []
    assert "has no vessel 'R3'" in refusal(push_to_r3(), 404)
    assert [each["name"] for each in service.get("/sources")["items"]] == ["push"]


def test_units_the_time_zone_and_tags_take_effect(plant):
    before = plant.service.get("/vessels/R1")
    plant.edit('penicillin = { unit = "g/L" }', 'penicillin = { unit = "mg/L" }\nlactate = { unit = "g/L" }')
    plant.edit('"Europe/Berlin"', '"Asia/Tokyo"\nstorage.keep = "9000d"')
    plant.edit("[vessels.R1.tags]", "[vessels.R1.tags]\nfoam = {}")
    assay = {"batch": "live", "analyte": "lactate", "time_h": 1, "value": 2}
    wait_for(lambda: "not applied yet" in plant.service.http.post("/assays", json=assay | {"analyte": "Lactate"}).text)
    assert "interrupted: R1." in plant.command("apply").out
    assert plant.service.get("/vessels/R1")["time"].endswith("+09:00") and before["time"].endswith("+01:00")
    shown = plant.push()["penicillin"]
    assert shown["unit"] == "mg/L" and shown["value"] is not None
    assert "foam" in [each["tag"] for each in plant.service.get("/sources/push/tags", search="foam")["items"]]


def test_a_file_that_is_invalid_does_not_fit_or_has_changed_since_it_was_shown_changes_nothing(plant):
    service, entries = plant.service, plant.audited()
    plant.edit('step = "1h"', 'stepp = "1h"')
    assert "stepp: there is no such key" in plant.command("apply").err
    assert service.get("/plant/changes")["state"] == "invalid"
    wait_for(lambda: "plant.toml is invalid" in service.log.read_text())

    plant.toml.write_text(plant.original.replace("vessels.R1", "vessels.F1") + R3)
    assert "plant rename vessel R1" in plant.command("apply").err
    (effect,) = service.get("/plant/changes")["effects"]
    assert effect["verdict"] == "refused" and "--" not in effect["message"]

    plant.toml.write_text(plant.original + R3)
    shown = {"confirmation": service.get("/plant/changes")["confirmation"]}
    plant.edit("Berlin", "Paris")
    assert "changed since" in refusal(service.http.post("/plant/apply", json=shown), 409)
    assert plant.audited() == entries and len(service.get("/vessels")["items"]) == 2


@pytest.mark.parametrize(
    ("kind", "old", "new"), [("vessel", "R1", "F1"), ("tag", "co2", "off_gas"), ("analyte", "penicillin", "titer")]
)
def test_a_rename_applies_the_edited_file_while_the_service_runs(plant, kind, old, new):
    assert "a service is running" in plant.command("rename", kind, old, new).err
    plant.edit(old, new)
    renamed = plant.command("rename", kind, old, new)
    assert "Applied plant.toml to 1 running instance" in renamed.err
    estimates = plant.push(new if kind == "vessel" else "R1", {old: new})
    assert estimates[new if kind == "analyte" else "penicillin"]["value"] is not None
    plant.toml.write_text(plant.original)
    assert plant.command("rename", kind, new, old).code == 0


def test_an_administrator_sees_the_difference_and_applies_it_in_the_console(plant, browser):
    page = watched_page(browser, plant.service.url, extra_http_headers={"Authorization": f"Bearer {TOKEN}"})
    page.goto(f"{plant.service.url}/#/plant")
    plant.toml.write_text(plant.original + R3)
    page.get_by_role("link", name="plant.toml is not applied").click()
    page.get_by_role("button", name="Apply…").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("vessels.R3").wait_for()
    plant.edit("Berlin", "Paris")
    dialog.get_by_role("button", name="Apply").click()
    dialog.get_by_text("has changed since its difference was shown").wait_for()
    dialog.get_by_role("button", name="Cancel").click()
    page.get_by_text('"Europe/Paris"').wait_for()
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("button", name="Apply…").click()
    assert layout_faults(page) == []
    dialog.get_by_role("button", name="Apply").click()
    page.get_by_role("heading", name="second").wait_for()
    page.get_by_role("link", name="plant.toml is not applied").wait_for(state="detached")

    page.get_by_role("link", name="Plant", exact=True).click()
    page.get_by_text("R3").first.wait_for()
    plant.toml.write_text(plant.original)
    plant.command("apply")
    page.get_by_text("R3").first.wait_for(state="detached")
    assert [fault for fault in page.faults if "409" not in fault] == []


def test_without_a_service_the_file_is_recorded_for_the_next_start(tmp_path):
    home = push_plant(tmp_path / "home")
    assert "No service is running" in cli("plant", "apply", "--home", home).err
    (home / "plant.toml").write_text((home / "plant.toml").read_text() + R3)
    applied = cli("plant", "apply", "--home", home)
    assert "added: vessels.R3" in applied.out and "No service is running" in applied.err
    assert cli("plant", "check", "--home", home).out == ""


def test_an_instance_that_does_not_change_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(applying, "MAX_WAIT_S", 0)
    home = push_plant(tmp_path / "home")
    on_disk = applying.PlantFile.read(home / "plant.toml").fingerprint
    with connected(home, writing=True) as db:
        applying.queries.report(db, applying.Instance("1", "hall 2", "an earlier one", on_disk))
    ran = cli("plant", "apply", "--home", home)
    assert ran.code == 1 and "hall 2 still runs the earlier file: it has not answered" in ran.err
