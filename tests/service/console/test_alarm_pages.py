"""An engineer corrects limits and alarms, and sees a source fall silent."""

from datetime import datetime

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from pushing import push, trusted_plant
from softassay.common.times import from_aware
from softassay.live.pushed_rows import END_OF_FILE
from softassay.sources.push import Row, pack
from softassay.store.home import Home
from support import Running, cli, connected


@pytest.fixture(scope="module")
def service(tmp_path_factory, model):
    running = Running(trusted_plant(tmp_path_factory.mktemp("alarms") / "home"))
    for vessel, name in (("R1", "A"), ("R2", "B")):
        running.deploy(model, vessel)
        push(running, vessel, name, 0, range(150), with_age=True)
    yield running
    running.kill()


@pytest.fixture(scope="module")
def page(browser, service):
    page = watched_page(browser, service.url)
    page.goto(cli("user", "add", "eng", "--role", "engineer", "--address", service.url, "--home", service.home).out)
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_be_visible()
    yield page
    # Chromium logs each request that the service refuses.
    assert [fault for fault in page.faults if "status of 422" not in fault] == []


def submit(dialog, action):
    dialog.get_by_label("Reason").fill("as agreed")
    dialog.get_by_role("button", name=action).click()


def test_limits_are_added_removed_and_restored_without_losing_any(page, service):
    service.http.put("/alarms/limits", json={"analyte": "penicillin", "high": 0.1, "delay_s": 0}).raise_for_status()
    page.goto(f"{service.url}/#/alarms")
    dialog, alarm = page.get_by_role("dialog"), page.get_by_role("row").filter(has_text="R1 penicillin is above")
    expect(alarm).to_contain_text("New")

    page.get_by_role("button", name="Add limits").click()
    dialog.get_by_label("Analyte").select_option("penicillin")
    expect(dialog.get_by_label("High limit", exact=True)).to_have_value("0.1")
    dialog.get_by_label("Vessel").select_option("R1")
    submit(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("give a low limit", ignore_case=True)
    dialog.get_by_label("Low limit").fill("0,01")
    inherited = "0.1 g/L, as for every vessel"
    expect(dialog.get_by_role("cell")).to_have_text(
        ["Low limit", "None", "0.01 g/L", "High limit", inherited, inherited, "Widest interval", "None", "None"]
    )
    submit(dialog, "Save")

    page.get_by_role("button", name="Change the limits of penicillin on every vessel").click()
    dialog.get_by_label("High limit").fill("0.2")
    submit(dialog, "Save")
    expect(alarm).to_contain_text("above 0.2 g/L")
    expect(alarm).to_contain_text("New")
    entry = service.get("/audit")["items"][0]
    assert (entry["old"]["high limit"], entry["new"]["high limit"]) == ("0.1 g/L", "0.2 g/L")

    alarm.get_by_role("button", name="Shelve").click()
    submit(dialog, "Shelve")
    page.get_by_role("button", name="Remove the limits of penicillin on every vessel").click()
    submit(dialog, "Remove")
    expect(alarm).to_contain_text("Shelved, cleared")
    page.get_by_role("button", name="Restore the limits of penicillin on every vessel").click()
    submit(dialog, "Restore")
    expect(alarm).not_to_contain_text("cleared")
    alarm.get_by_role("button", name="Unshelve").click()
    expect(alarm).to_contain_text("New")

    page.get_by_role("button", name="Change the limits of penicillin on R1").click()
    dialog.get_by_label("No high limit on R1").check()
    expect(dialog.get_by_role("cell", name="Switched off")).to_be_visible()
    submit(dialog, "Save")
    expect(alarm).to_contain_text("Cleared, not acknowledged")
    alarm.get_by_role("button", name="Acknowledge").click()

    page.goto(f"{service.url}/#/batch/A")
    of_batch = page.locator("section", has=page.get_by_role("heading", name="Alarms"))
    expect(of_batch).to_contain_text("R1 penicillin is above 0.2 g/L")
    expect(of_batch).not_to_contain_text("R2")


def test_a_silent_source_takes_the_forecast_away_and_says_since_when(page, service):
    page.goto(f"{service.url}/#/batch/B")
    sidebar = page.get_by_role("complementary")
    page.get_by_label("When does it reach this value?").fill("0.1")
    page.keyboard.press("Enter")
    expect(sidebar).to_contain_text("It has already reached")
    expect(sidebar).to_contain_text("Last reading 06:00:00")

    # The end of a replayed file makes a source silent at once.
    with connected(service.home, writing=True) as db:
        newest = from_aware(datetime.fromisoformat(service.get("/vessels/R2")["last_reading"]))
        pack(Home(service.home).plant, "R2", [Row(newest, {}, signals={END_OF_FILE: ""})]).push(db)
    silence = "no reading has come since 2024-03-07 06:00:00 CET"
    expect(sidebar).to_contain_text(f"There is no forecast: {silence}")
    expect(sidebar).not_to_contain_text("It has already reached")
    answer = service.get("/batches/B/forecast", analyte="penicillin", target=0.1)
    assert (answer["quality"], answer["forecast"]["quality"]) == ("uncertain", "bad")
    assert answer["target"]["expected_h"] is None
    expect(page.get_by_role("cell", name=f"No data from R2: {silence}", exact=True)).to_be_visible()

    page.get_by_role("link", name="Plant").click()
    expect(page.get_by_role("article", name="R2")).to_contain_text(f"No data: {silence}")
    expect(page.get_by_role("article", name="R1")).to_contain_text("Last reading 06:00:00")

    # What happens in its vessel says nothing about a discarded batch.
    service.post("/batches/B/discard", {"reason": "a trial"})
    assert silence not in service.get("/batches/B~discarded/forecast", analyte="penicillin")["reason"]
