"""Replacing sensors on a running service: over REST, from the command line and in Chromium."""

import io
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from browser import fill_in, watched_page
from enginerig import trusted_plant
from softassay.store import tables
from softassay_models import modelfile
from softassay_models.training import train
from support import ANALYTES, INPUTS, cli, connected, metrics_of, pensim_batches, pushed_rows

EVERYTHING = ["biomass", "glucose", "penicillin"]


@pytest.fixture(scope="module")
def titer_models():
    past = [replace(each, assays=each.assays[:, :1], recipe="usual") for each in pensim_batches(4, every_h=48)]
    return [train(chosen, INPUTS, ANALYTES[:1], "kta-lssvr") for chosen in (past[:3], past[1:])]


@pytest.fixture
def service(tmp_path, serve, model, titer_models, past):
    """On R1, version 1 is live for three analytes, and versions 2 and 3 estimate penicillin in shadow."""
    running = serve(trusted_plant(tmp_path / "home"))
    for each in (model, *titer_models):
        running.deploy(each, "R1")
    running.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(102), "B")})
    return running


def live_versions(service):
    estimates = service.get("/vessels/R1")["estimates"]
    assert len({each["analyte"] for each in estimates}) == len(estimates)
    return {each["analyte"]: each["version"] for each in estimates}


def model_command(service, *arguments):
    return cli("model", *arguments, "--home", service.home)


def damage(home, version):
    with connected(home, writing=True) as db:
        db.execute(update(tables.models).where(tables.models.c.version == version).values(content=b"damaged"))


def test_live_holds_for_each_analyte_wherever_it_is_read(service, past, titer_models):
    preview = service.get("/sensors/2/preview", action="promote")
    assert [(each["analyte"], each["after"]["id"]) for each in preview["analytes"]] == list(
        zip(EVERYTHING, (1, 1, 2), strict=True)
    )
    promoted = service.http.patch("/sensors/2", json={"mode": "live", "confirmation": preview["confirmation"]}).json()
    assert promoted["analytes"] == preview["analytes"]
    assert [each["live_analytes"] for each in service.get("/sensors")["items"]] == [
        ["biomass", "glucose"],
        ["penicillin"],
        [],
    ]
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(102, 112), "B")})
    meant = {"biomass": 1, "glucose": 1, "penicillin": 2}
    assert live_versions(service) == meant
    assert list(live_versions(service)) == [each.name for each in ANALYTES]
    stored = [each for each in service.get("/batches/B/estimates")["items"] if each["time_h"] == 110]
    assert sorted((each["analyte"], each["sensor"]) for each in stored) == list(meant.items())

    for each in stored:
        service.post("/assays", {"batch": "B", "time_h": 110, "analyte": each["analyte"], "value": each["value"]})
    compared = service.get("/batches/B/comparison")["items"]
    assert sorted((each["analyte"], each["sensor"]) for each in compared if each["live"]) == list(meant.items())
    (contest,) = service.get("/sensors/1/performance")["against_live"]
    assert (contest["live"]["analyte"], contest["live"]["sensor"]) == ("penicillin", 2)
    assert metrics_of(service)["softassay_estimate_rmse", "penicillin", "R1"] == pytest.approx(0)
    row = dict.fromkeys(["time_h", *titer_models[0].card.input_names], 1)
    assert service.post("/models/sensor/predict", {"rows": [row]})["version"] == 2
    assert "R1 (live for biomass and glucose)" in model_command(service, "list").out

    # Version 1 still finds such an assay implausible, but has no say over penicillin.
    service.http.patch("/sensors/2", json={"correction": False})
    for each in stored:
        slip = {"batch": "B", "time_h": 108, "analyte": each["analyte"], "value": 500}
        service.post("/assays", slip)
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(112, 114), "B")})
    assert sorted(each["analyte"] for each in service.get("/assays", held=True)["items"]) == ["biomass", "glucose"]


def test_the_commands_name_what_will_be_live_and_the_audit_trail_what_was(service, monkeypatch):
    tried = model_command(service, "retire", "sensor", 1, "--dry-run").err
    assert "Will be live on R1: nothing, so there is no estimate for biomass, glucose, penicillin" in tried
    for version in (2, 3, 3):
        ran = model_command(service, "promote", "sensor", "--version", version)
    assert "sensor version 3 on R1 was already live" in ran.err
    for version in (2, 1):
        assert f"\nLive on R1: sensor version {version} for" in model_command(service, "rollback", "sensor").err
    ran = model_command(service, "rollback", "sensor")
    assert ran.code == 1 and "nothing to go back to" in ran.err
    model_command(service, "retire", "sensor", 1, "--reason", "by mistake")
    assert "sensor version 1 on R1 is now live" in model_command(service, "reinstate", "sensor", 1).err

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def readline(self):
            service.http.patch("/sensors/3", json={"mode": "live"})
            return "y\n"

    with monkeypatch.context() as patched:
        patched.setattr("sys.stdin", Terminal())
        assert "have changed since the preview" in model_command(service, "promote", "sensor", "--version", 2).err

    entries = [each for each in reversed(service.get("/audit")["items"]) if each["action"].startswith("sensor")]
    assert [(each["action"][7:], (each["old"] or {}).get("mode"), each["new"]["mode"]) for each in entries] == [
        ("deployed", None, "live"),
        *[("deployed", None, "shadow")] * 2,
        *[("promoted", "shadow", "live")] * 2,
        *[("rolled back", "live", "shadow")] * 2,
        ("retired", "live", "retired"),
        ("reinstated", "retired", "live"),
        ("promoted", "shadow", "live"),
    ]
    assert [entries[5][side]["live for penicillin"] for side in ("old", "new")] == [
        "sensor version 3",
        "sensor version 2",
    ]

    ran = model_command(service, "deploy", "sensor", "--vessel", "R1", "R9", "R2")
    assert ran.code == 1
    for report in ("already runs on R1", "Not deployed on R9", "sensor version 3 on R2, live"):
        assert report in ran.err


def test_a_sensor_that_gives_no_estimates_says_why(service, serve, past):
    service.stop()
    damage(service.home, version=3)
    assert "R1 (shadow, failing)" in model_command(service, "list").out
    service = serve(service.home)
    service.http.patch("/batches/B", json={"recipe": "other", "reason": "it was missing"}).raise_for_status()
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(102, 104), "B")})
    sound, wrong_recipe, damaged = (each["fault"] for each in service.get("/sensors")["items"])
    assert sound is None and "not trained on recipe other" in wrong_recipe and "cannot run" in damaged
    status = model_command(service, "status")
    assert status.out.count("failing") == 2 and wrong_recipe in status.err and damaged in status.err
    assert damaged in model_command(service, "promote", "sensor", "--dry-run").err
    service.post("/batches/B/end", {})
    assert [each["fault"] for each in service.get("/sensors")["items"]] == [None, None, damaged]


def test_the_console_previews_each_change_and_reports_what_was_stored(browser, service, titer_models, tmp_path):
    page = watched_page(browser, service.url)
    link = cli("user", "add", "e", "--role", "engineer", "--address", service.url, "--home", service.home).out
    page.goto(link.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("link", name="Models").click()
    dialog, message = page.get_by_role("dialog"), page.locator("#message")

    def ask(action, version):
        page.get_by_role("button", name=f"{action} sensor version {version} on R1").click()
        expect(page.get_by_label("Reason")).to_be_focused()

    def expect_preview(analyte, now, afterwards):
        expect(dialog.get_by_role("row", name=analyte).get_by_role("cell")).to_have_text([analyte, now, afterwards])

    def confirm(expected):
        page.get_by_label("Reason").fill("a trial")
        page.get_by_label("Reason").press("Enter")
        expect(message).to_contain_text(expected)
        expect(dialog).to_have_count(0)

    ask("Promote", 3)
    expect_preview("biomass", "sensor version 1", "sensor version 1, as now")
    expect_preview("penicillin", "sensor version 1", "sensor version 3")
    service.http.patch("/sensors/2", json={"mode": "live"})
    page.keyboard.type("a trial\n")
    expect(dialog.get_by_role("alert")).to_contain_text("have changed since the preview")
    expect_preview("penicillin", "sensor version 2", "sensor version 3")
    assert live_versions(service)["penicillin"] == 2
    confirm("On R1, sensor version 3 is live for penicillin.")
    expect(page.get_by_text("for biomass, glucose; in shadow for penicillin")).to_be_visible()

    for version in (3, 2):
        ask("Roll back", version)
        confirm(f"sensor version {version - 1} is live for penicillin")
    page.get_by_role("button", name="Roll back sensor version 1 on R1").click()
    expect(message).to_contain_text("nothing to go back to")

    ask("Retire", 1)
    expect_preview("biomass", "sensor version 1", "No estimate")
    confirm("biomass has no estimate")
    assert live_versions(service) == {}
    page.get_by_text("Retired sensors").click()
    ask("Reinstate", 1)
    confirm("sensor version 1 is live for biomass")
    assert live_versions(service) == dict.fromkeys(EVERYTHING, 1)

    page.get_by_role("button", name="Deploy sensor version 2").click()
    for vessel in ("R1", "R2"):
        dialog.get_by_label(vessel).check()
    dialog.get_by_role("button", name="Deploy").click()
    expect(message).to_have_text("R1: it runs there already. R2: deployed as a live sensor.")

    (tmp_path / "again.model").write_bytes(modelfile.dumps(titer_models[0]))
    page.get_by_role("button", name="Upload a model").click()
    dialog.get_by_label("File").set_input_files(tmp_path / "again.model")
    dialog.get_by_label("Name").fill("sensor")
    dialog.get_by_role("button", name="Upload").click()
    expect(message).to_contain_text("sensor version 2, which runs on R1, R2")

    service.http.patch("/batches/B", json={"recipe": "other", "reason": "it was missing"}).raise_for_status()
    service.post("/vessels/R1/readings", {"rows": pushed_rows(pensim_batches(1)[0], slice(102, 104), "B")})
    service.http.patch("/sensors/3", json={"mode": "live"})
    expect(page.locator("section", has_text="Faults and drift")).to_contain_text("not trained on recipe other")
    expect(page.locator("section", has_text="Sensors on").get_by_text("failing")).to_have_count(2)
    assert [fault for fault in page.faults if "409" not in fault] == []
