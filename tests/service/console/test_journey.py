"""A day at a simulated plant, in a real browser."""

import re
import signal

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from support import TRAINING_S, Simulator, cli, wait_for

PASSWORD = "a few plain words"


@pytest.fixture
def plant(tmp_path, serve, model):
    simulator = Simulator(home := tmp_path / "home", speed=1440)
    try:
        cli("simulate", "--same-materials", "--out", tmp_path, "--batches", 5)
        files = "--online", tmp_path / "online.csv", "--assays", tmp_path / "assays.csv"
        assert cli("import", *files, "--home", home).code == 0
        service = serve(home)
        service.deploy(model, "F2", name="titer")
        yield simulator, service
    finally:
        simulator.kill()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def become_administrator(page, service):
    page.goto(wait_for(lambda: re.search(r"http\S+#/welcome/\S+", service.log.read_text()))[0])
    expect(page.get_by_label("Name")).to_be_focused()
    fill_in(page, "first", PASSWORD, PASSWORD)
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    fill_in(page, "First", PASSWORD)
    expect(page.get_by_role("article", name="F2")).to_be_visible()
    # What the first page had just asked for when its user signed out is rightly refused.
    page.faults[:] = [fault for fault in page.faults if "401 (Unauthorized)" not in fault]


def drawn(page, name):
    return page.evaluate("name => document.querySelector('.js-plotly-plot')?.data.find(t => t.name == name)", name)


def upload_a_result(page, service, tmp_path):
    def now():
        return service.get("/vessels/F2")["estimates"][0]

    def correction():
        last = service.get("/batches/F2-001/estimates", analyte="penicillin")["items"][-1]
        return last["value"] - last["uncorrected"]

    made = now()
    assert correction() == 0
    age, value = f"{made['time_h']:.1f}".replace(".", ","), round((made["value"] + made["upper"]) / 2, 3)
    sheet = f"batch;time_h;penicillin [g/L]\nF2-001;{age};{str(value).replace('.', ',')}\n{{}};181,0;\nB001;7,5;{{}}\n"
    go(page, "Lab")
    (file := tmp_path / "lab.csv").write_text(sheet.format("F2-001", "0,0o1"))
    page.get_by_label("File of results").set_input_files(file)
    expect(page.get_by_role("row").filter(has_text="not a number").get_by_role("cell").first).to_have_text("4")
    expect(page.get_by_role("button", name="Confirm and store")).to_have_count(0)
    assert not service.get("/assays", batch="F2-001")["items"]
    file.write_text(sheet.format("F2-001", "0,001"))
    page.get_by_label("File of results").set_input_files(file)
    press(page, "Confirm and store")
    page.get_by_role("link", name="F2-001").first.click()
    assert wait_for(lambda: drawn(page, "Assay"))["y"] == [value]
    assert wait_for(correction) > 0
    expect(page.locator(".influence")).to_contain_text(re.compile(r"lab results\+0\.\d*[1-9]"))


def train_and_promote(page, service):
    go(page, "Models")
    press(page, "Train")
    press(page, "Choose batches")
    page.get_by_label("B002").uncheck()
    press(page, "Start training")
    expect(page.get_by_role("dialog")).to_contain_text("Give a reason for leaving out B002")
    page.get_by_label("Reason for leaving").fill("contaminated")
    press(page, "Start training")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("cell", name="in shadow on F2")).to_be_visible(timeout=1000 * TRAINING_S)
    press(page, "Report on titer version 2")
    expect(page.get_by_role("dialog")).to_contain_text("B001, B003, B004, B005")
    expect(page.get_by_role("dialog").locator(".js-plotly-plot")).to_have_count(3)
    page.keyboard.press("Escape")
    for action, version, live in (("Promote", 2, 2), ("Roll back", 2, 1)):
        press(page, f"{action} titer version {version} on F2")
        expect(page.get_by_label("Reason")).to_be_focused()
        page.keyboard.type("a trial\n")
        wait_for(lambda live=live: service.get("/vessels/F2")["estimates"][0]["version"] == live)


def test_from_first_sign_in_to_a_promoted_model(browser, plant, tmp_path):
    simulator, service = plant
    page = watched_page(browser, service.url)
    become_administrator(page, service)
    tile = page.get_by_role("article", name="F2")
    value = tile.locator("[data-analyte=penicillin] .value")
    expect(value).to_have_text(re.compile(r"\d"))
    expect(value).not_to_have_text(value.text_content())
    expect(tile.locator("polyline").first).to_be_attached()

    upload_a_result(page, service, tmp_path)

    go(page, "Plant")
    simulator.process.send_signal(signal.SIGSTOP)
    expect(value).to_have_text("—", timeout=20_000)
    expect(tile).to_contain_text("No data since")
    tile.get_by_role("link", name="Source lost").click()
    page.get_by_role("button", name="Acknowledge: No data from simulator").click()
    expect(page.get_by_role("cell", name="Acknowledged by first")).to_be_visible()
    simulator.process.send_signal(signal.SIGCONT)
    go(page, "Plant")
    expect(value).to_have_text(re.compile(r"\d"))
    expect(tile).not_to_contain_text("Source lost")

    service.process.send_signal(signal.SIGSTOP)
    expect(page.get_by_role("alert")).to_contain_text("Not live", timeout=12_000)
    expect(value.locator("..")).to_have_css("text-decoration-line", "line-through")
    service.process.send_signal(signal.SIGCONT)
    expect(value.locator("..")).to_have_css("text-decoration-line", "none")

    train_and_promote(page, service)
    go(page, "Audit")
    page.get_by_label("Search the audit trail").fill("trial")
    promotion = re.compile("sensor promotedtiter version 2 on F2mode: shadow.*mode: live.*a trial")
    expect(page.get_by_role("row").last).to_contain_text(promotion)
    assert page.faults == []
