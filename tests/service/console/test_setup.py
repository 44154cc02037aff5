"""From a home fresh from `softassay init` to a live estimate: importing, the guide, and bindings."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from browser import fill_in, layout_faults, watched_page
from signing_in import signed_in
from support import TRAINING_S, Running, cli, refusal, wait_for

NAMES = "B1", "B2", "B3"
ANSWERS = [{"usual": {"dates": "day-first"}, "columns": {"cP": {"analyte": "titer", "units": {"": "g/L"}}}}]


def readings(number, hours):
    """Temperature, pH and the pump."""
    return 30 + math.sin(hours + number), 7 - 0.1 * math.cos(hours), 5 + number + hours % 3 + hours


def batch_files(names=NAMES):
    """The dates do not show their order, the logs have decimal commas, and the lab's sheets have points."""
    files = {"runs/photo.png": "no table"}
    files["runs/metadata.csv"] = "batch,start,organism\n" + "".join(
        f"{name},2026-03-0{number} 01:00,K12\n" for number, name in enumerate(names, 1)
    )
    for number, name in enumerate(names, 1):
        rows = [
            f"0{number}/03/2026 {h + 2:02}:00;{';'.join(f'{x:.2f}' for x in readings(number, h))}" for h in range(20)
        ]
        files[f"runs/{name}/log.csv"] = "time;Temperature [°C];pH;Pump 2 [mL/min]\n" + "\n".join(rows).replace(".", ",")
        files[f"runs/{name}/offline.csv"] = "time_h,cP\n" + "".join(f"{h},{h + number / 4}\n" for h in range(2, 20, 3))
    return files


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("setup") / "home"
    assert cli("init", "--home", home).code == 0
    running = Running(home)
    yield running
    running.kill()


def upload(client, files, answers=ANSWERS, **query):
    parts = [("file", (name, text.encode())) for name, text in files.items()]
    return client.post("/batches/uploads", files=parts, data={"answers": json.dumps(answers)}, params=query)


def stored(service):
    return [service.get(route)["items"] for route in ("/batches", "/assays", "/audit")]


def test_a_preview_or_a_refused_import_stores_nothing(service):
    operator, before = signed_in(service, "olga", "operator"), stored(service)
    assert "engineer" in refusal(upload(operator, batch_files()), 403)
    (question,) = upload(service.http, batch_files(), [], preview=True).json()["questions"]
    assert question["kind"] == "dates" and question["text"].startswith("runs/B1/log.csv")

    files = batch_files()
    files["runs/B3/offline.csv"] = files["runs/B3/offline.csv"].replace("2.75", "-50")
    assert "nothing was stored" in refusal(upload(service.http, files), 422)
    (wrong,) = (line for line in upload(service.http, files, preview=True).json()["results"] if line["error"])
    skip = [{key: cell[key] for key in ("file", "line", "column")} for cell in wrong["cells"]]
    found = upload(service.http, files, [*ANSWERS, {"mapping": {"skip": skip}}], preview=True).json()
    assert [(each["name"], each["assays"], each["start"][:16]) for each in found["batches"]] == [
        ("B1", 6, "2026-03-01T01:00"),
        ("B2", 6, "2026-03-02T01:00"),
        ("B3", 5, "2026-03-03T01:00"),
    ]
    assert not found["stored"] and stored(service) == before


@pytest.mark.parametrize("name", ["../online.csv", "runs/../../online.csv", "runs//online.csv", "x" * 300])
def test_a_name_that_is_no_place_in_a_folder_is_refused(service, name):
    assert "name" in refusal(upload(service.http, {name: "time_h,temp\n0,30\n"}, preview=True), 422)


def test_an_engineer_is_led_from_an_empty_home_to_a_live_estimate(browser, service, tmp_path):
    for name, text in batch_files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    page = watched_page(browser, service.url)
    page.goto(cli("user", "add", "eve", "--role", "engineer", "--address", service.url, "--home", service.home).out)
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    guide, dialog = page.get_by_role("region", name="Setup"), page.get_by_role("dialog")
    states = guide.locator("td[data-label=State]")

    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).click()

    expect(states).to_have_text(["Next", "To do", "To do", "To do"])
    press("Import past batches")
    page.locator("[webkitdirectory]").set_input_files(tmp_path / "runs")
    page.locator(".question").get_by_role("button", name="day").click()
    page.get_by_label("Analyte of cP").select_option("titer")
    press("Confirm cP in g/L")
    expect(page.get_by_role("status").first).to_contain_text("New: 3 batches and 18 assays")
    page.get_by_label("Content of runs/B3/offline.csv").select_option("unused")
    expect(page.get_by_role("status").first).to_contain_text("New: 3 batches and 12 assays")
    press("Undo: runs/B3/offline.csv: Not used")
    expect(page.get_by_role("status").first).to_contain_text("New: 3 batches and 18 assays")
    assert layout_faults(page) == [] and service.get("/batches")["items"] == []
    press("Confirm and import")
    expect(page.get_by_text("Stored 3 batches, 18 assays.")).to_be_visible()
    before = stored(service)
    assert [each["action"] for each in before[2]].count("files imported") == 1
    assert upload(service.http, batch_files()).json()["unchanged"] == 18 and stored(service) == before

    press("Discard the new batches")
    dialog.get_by_label("Reason").fill("the wrong folder")
    press("Discard")
    expect(dialog).to_be_hidden()
    assert not service.get("/setup")["imported"]
    assert upload(service.http, batch_files()).json()["added"] == 18

    page.goto(f"{service.url}/#/plant")
    expect(states).to_have_text(["✓ Done", "Next", "To do", "To do"])
    press("Train a model")
    page.get_by_label("Name of the new model").fill("first")
    press("Choose batches")
    page.get_by_label("Method").select_option("kta-lssvr")
    press("Start training")
    page.get_by_role("button", name="Deploy the newest model").click(timeout=1000 * TRAINING_S)
    expect(page.get_by_label("Temperature on R1")).to_have_value("temp")
    expect(dialog.get_by_role("row", name="Pump 2")).to_contain_text("doubtful")
    press("Deploy", dialog)
    expect(dialog).to_contain_text("accept or change the proposal for Pump 2")
    press("Accept feed as Pump 2")
    expect(dialog).to_contain_text("mL/min = L/h × 16.6667")
    press("Deploy", dialog)
    expect(dialog).to_contain_text("confirm the units of pH")
    assert layout_faults(page) == [] and service.get("/sensors")["items"] == []
    page.get_by_label("The units of pH agree").check()
    press("Deploy", dialog)
    expect(states).to_have_text(["✓ Done", "✓ Done", "✓ Done", "Next"])

    start, rows = datetime.now(UTC) - timedelta(minutes=2), []
    for seconds in range(0, 100, 10):
        (temp, ph, pump), time = readings(2, 0), (start + timedelta(seconds=seconds)).isoformat()
        rows.append({"time": time, "batch": "now", "time_h": 1 + seconds / 3600, "temp": temp, "ph": ph})
        rows[-1]["feed"] = pump * 0.06
    service.post("/vessels/R1/readings", {"rows": rows})
    expect(guide).to_be_hidden()
    assert wait_for(lambda: service.get("/vessels/R1")["estimates"])[0]["value"] is not None
    expect(page.get_by_role("article", name="R1").locator(".value")).to_be_visible()

    page.goto(f"{service.url}/#/models")
    # A click can be lost while the page is still being drawn.
    expect(page.get_by_text("There is no assay to compare it with yet.")).to_be_visible()
    press("Bindings of first version 1 on R1")
    expect(dialog.get_by_role("row", name="Pump 2")).to_contain_text("feed [L/h]")
    press("Correct the bindings")
    page.get_by_label("Temperature on R1").select_option("feed")
    expect(dialog).to_contain_text("feed is in L/h, which does not fit")
    page.get_by_label("Temperature on R1").select_option("temp")
    page.get_by_label("pH on R1").select_option("temp")
    expect(dialog).to_contain_text("plant: degC")
    page.get_by_label("The units of pH agree").check()
    dialog.get_by_label("Reason").fill("the probes were swapped")
    press("Correct")
    expect(dialog).to_be_hidden()
    sensors = service.get("/sensors")["items"]
    assert [(each["mode"], each["inputs"]["pH"]["name"]) for each in sensors] == [("retired", "ph"), ("live", "temp")]
    assert page.faults == []
