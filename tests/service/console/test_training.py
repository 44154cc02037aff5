"""Training in the console, and the lists that show and find batches."""

import re

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from stored_batches import ORDER, home_with_batches
from support import TRAINING_S, Running, cli, pensim_batches, pushed_rows


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(home_with_batches(tmp_path_factory.mktemp("training")))
    yield running
    running.kill()


@pytest.fixture(scope="module")
def page(browser, service):
    page = watched_page(browser, service.url)
    link = cli("user", "add", "eve", "--role", "engineer", "--address", service.url, "--home", service.home).out
    page.goto(link.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_be_visible()
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def name_a_new_model(page, name):
    press(page, "Train")
    page.get_by_label("Model", exact=True).select_option("")
    page.get_by_label("Name of the new model").fill(name)
    for analyte in page.get_by_role("group", name="Analytes").get_by_role("checkbox").all():
        analyte.set_checked(analyte.get_attribute("value") == "biomass")
    press(page, "Choose batches")


def expect_batches(page, names):
    expect(page.get_by_role("group", name="Batches").locator("label")).to_have_text(names.split())


def test_the_dialog_trains_on_what_it_shows_and_remembers_what_was_left_out(page, service):
    page.goto(f"{service.url}/#/models")
    dialog = page.get_by_role("dialog")
    name_a_new_model(page, "tiny")
    expect_batches(page, "B5 B4 B3 B2 B1")
    page.get_by_label("Method").select_option("kta-lssvr")
    page.get_by_label("B3").uncheck()
    page.get_by_label("old (in 3 of 5 batches)").check()
    expect_batches(page, "B4 B3 B2")
    expect(dialog).to_contain_text("B5: it lacks old")
    page.get_by_label("fresh (in 1 of 5 batches)").check()
    expect(dialog).to_contain_text("No batch has all of these inputs")
    press(page, "Start training")
    expect(dialog).to_contain_text("Tick at least one batch")
    page.get_by_label("fresh").uncheck()
    page.get_by_label("old (").uncheck()
    expect_batches(page, "B5 B4 B3 B2 B1")
    expect(page.get_by_label("B3")).not_to_be_checked()
    page.get_by_label("Reason for leaving").fill("contaminated")
    press(page, "Start training")
    page.get_by_role("button", name="Report on tiny version 1").click(timeout=1000 * TRAINING_S)
    rows = page.get_by_role("region", name="Error by batch of biomass").locator("tbody td:first-child")
    expect(rows).to_have_count(4)
    assert sorted(rows.all_inner_texts()) == ["B1", "B2", "B4", "B5"]
    expect(dialog.locator(".js-plotly-plot")).to_be_visible()
    expect(dialog.get_by_role("region", name="Left out of training")).to_contain_text(
        "B3, the whole batch: contaminated"
    )
    page.keyboard.press("Escape")

    press(page, "Train")
    press(page, "Choose batches")
    expect_batches(page, "B5 B4 B2 B1")
    expect(dialog).to_contain_text("B3: contaminated")
    expect(page.get_by_label("old (in 2 of 4 batches)")).not_to_be_checked()
    page.keyboard.press("Escape")
    assert page.faults == []
    name_a_new_model(page, "Tiny")
    expect(dialog).to_contain_text("the name 'tiny' is in use")
    page.keyboard.press("Escape")
    assert "409" in page.faults.pop()


def test_a_training_is_stopped(page, service):
    page.goto(f"{service.url}/#/models")
    # The first keeps the second waiting.
    first, _ = (service.post("/trainings", ORDER | {"name": name, "method": "auto"}) for name in ("first", "second"))
    press(page, "Stop the training of second")
    press(page, "Stop training")
    expect(page.get_by_role("row", name="second")).to_contain_text("it was cancelled by eve")
    service.http.post(f"/trainings/{first['id']}/cancel")
    assert page.faults == []


def test_a_batch_is_left_out_on_its_page_and_that_is_undone(page, service):
    page.goto(f"{service.url}/#/batch/B2")
    for _ in range(2):
        press(page, "Leave out of training")
        fill_in(page, "<b>foam</b>")
        expect(page.locator("main")).to_contain_text(re.compile(r"Left out of training<b>foam</b> · eve, 20\d\d-"))
        press(page, "Undo leaving it out: <b>foam</b>")
        fill_in(page, "it was sound")
        expect(page.locator("main")).not_to_contain_text("Left out of training")
    assert page.faults == []


def test_parts_that_are_left_out_show_on_the_page_of_their_batch_and_are_undone_there(page, service):
    service.post(
        "/exclusions", {"batch": "B2", "tag": "base", "from_h": 3, "to_h": 7.5, "reason": "<b>air</b> in the line"}
    )
    service.post("/exclusions", {"batch": "B2", "analyte": "biomass", "time_h": 8, "reason": "diluted twice"})
    page.goto(f"{service.url}/#/batch/B2")
    parts = page.get_by_role("region", name="Parts left out of training")
    expect(parts).to_contain_text("base from 3 to 7.5 h<b>air</b> in the line")
    press(page, "Undo leaving biomass at 8 h out: diluted twice")
    fill_in(page, "it was sound")
    expect(parts).not_to_contain_text("biomass")
    assert page.faults == []


def test_the_open_list_follows_the_batches_and_filters_take_any_part_of_a_name(page, service):
    page.goto(f"{service.url}/#/batches")
    names = page.locator("tbody td:first-child")
    expect(names).to_have_count(5)
    service.post("/vessels/R1/readings", {"rows": pushed_rows(pensim_batches(1)[0], slice(4), name="Größe-7")})
    expect(page.get_by_role("row", name="Größe-7")).to_contain_text("Running")
    service.post("/exclusions", {"batch": "B4", "reason": "phage"})
    expect(page.get_by_role("row", name="B4")).to_contain_text("Left out of training: phage")
    page.get_by_label("Find a batch").fill("RÖß")
    expect(names).to_have_text(["Größe-7"])
    page.get_by_label("Find a batch").fill("")
    service.post("/batches/B5/discard", {"reason": "a test run"})
    expect(page.get_by_role("row", name="B5")).to_have_count(0)
    page.get_by_label("Discarded batches").check()
    expect(page.locator("tbody tr")).to_have_text([re.compile("B5.*Discarded: a test run")])

    service.post("/samples", {"id": "S1", "batch": "Größe-7", "time_h": 1})
    service.post("/assays", {"sample": "S1", "analyte": "biomass", "value": 0.2})
    page.goto(f"{service.url}/#/lab")
    results, samples = (page.locator("section", has_text=f"Latest {what}") for what in ("results", "samples"))
    page.get_by_label("Only these batches").fill("b2")
    expect(results.locator("tbody td:first-child")).to_have_text(["B2"] * 7)
    expect(samples).to_contain_text("No batch that matches has any")
    page.get_by_label("Only these batches").fill("E-7")
    expect(results.locator("tbody td:first-child")).to_have_text(["Größe-7"])
    expect(samples).to_contain_text("S1")
    assert page.faults == []
