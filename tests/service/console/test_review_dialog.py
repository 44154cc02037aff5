"""The review step of the Train dialog, and its route."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from browser import fill_in, layout_faults, watched_page
from stored_batches import ORDER
from support import TRAINING_S, Running, cli, push_plant

# The place in the window of a point of the chart.
PIXEL = """(chart, [x, y]) => {
  const { left, top } = chart.getBoundingClientRect();
  const { xaxis, yaxis } = chart._fullLayout;
  return [left + xaxis._offset + xaxis.d2p(x), top + yaxis._offset + yaxis.d2p(y)];
}"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Five batches, in the third of which base is stuck from 10 to 20 h."""
    folder = tmp_path_factory.mktemp("review")
    home, ages = push_plant(folder / "home"), np.arange(41)
    tables = [pl.DataFrame({"batch": f"B{n}", "time_h": ages, "base": ages * (1 + n / 10)}) for n in range(1, 6)]
    rows, age = pl.concat(tables), pl.col("time_h")
    stuck = pl.when(pl.col("batch") == "B3", age.is_between(10, 20)).then(13.0).otherwise("base")
    rows.with_columns(base=stuck).write_csv(folder / "online.csv")
    rows.filter(age % 4 == 0).select("batch", age, biomass=1 + pl.col("base") / 2).write_csv(folder / "assays.csv")
    ran = cli("import", "--online", folder / "online.csv", "--assays", folder / "assays.csv", "--home", home)
    assert ran.code == 0, ran.err
    running = Running(home)
    yield running
    running.kill()


def test_the_route_gives_a_reason_for_a_stored_limit_and_stores_nothing(service):
    limit = service.post("/assays", {"batch": "B1", "time_h": 2, "analyte": "biomass", "value": 3, "bound": "<"})
    found = service.post("/trainings/review", ORDER | {"leave_out": {"B5": "on trial"}})
    assays = [assay for batch in found["batches"] for assay in batch["assays"]]
    assert [(each["batch"], each["left_out"]) for each in assays if each["left_out"]] == [
        ("B1", "it is only a limit, <3")
    ]
    assert found["left_out"] == {"B5": "on trial"}
    assert service.get("/exclusions", status="valid")["items"] == []
    service.post(f"/assays/{limit['id']}/void", {"reason": "it was a trial"})


def test_each_kind_is_excluded_in_the_chart_and_undone(browser, service):
    page = watched_page(browser, service.url)
    link = cli("user", "add", "eve", "--role", "engineer", "--address", service.url, "--home", service.home).out
    page.goto(link.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("link", name="Models").click()
    page.get_by_role("button", name="Train", exact=True).click()
    page.get_by_label("Name of the new model").fill("tiny")
    for analyte in page.get_by_role("group", name="Analytes").get_by_role("checkbox").all():
        analyte.set_checked(analyte.get_attribute("value") == "biomass")
    for name in ("Choose batches", "Review the data"):
        page.get_by_role("button", name=name).click()
    review = page.get_by_role("dialog", name="Review the data")
    chart, status = review.locator(".js-plotly-plot"), review.get_by_role("status")
    listed = review.get_by_role("region", name="Exclusions").locator("tbody td:nth-child(2)")

    def pixel(x, y):
        chart.scroll_into_view_if_needed()
        return chart.evaluate(PIXEL, [x, y])

    def click(x, y):
        page.mouse.move(*pixel(x, y))
        expect(chart.locator(".hovertext")).to_be_visible()
        page.mouse.down()
        page.mouse.up()

    def drag(first_h, last_h):
        page.mouse.move(*pixel(first_h, 10))
        page.mouse.down()
        page.mouse.move(*pixel(last_h, 10), steps=3)
        page.mouse.up()

    def give_reason(summary):
        expect(page.get_by_label("Reason", exact=True)).to_be_focused()
        fill_in(page, "<b>checked</b>")
        expect(status).to_contain_text(f"Training would use {summary}.")

    expect(review).to_contain_text("base stays at exactly 13 from 10 h to 20 h", timeout=1000 * TRAINING_S)
    drag(9.5, 20.5)
    give_reason("52 of 55 assays in 5 batches")
    expect(review).not_to_contain_text("base stays at exactly 13")
    expect(chart.locator(".shapelayer path")).to_have_count(1)
    review.get_by_label("Analyte or tag").select_option("biomass")
    click(32, 1 + 32 * 1.3 / 2)
    give_reason("51 of 55 assays in 5 batches")
    click(36, 1 + 36 * 1.5 / 2)
    expect(review.get_by_label("Batch in front")).to_have_value("B5")
    drag(34, 41)
    give_reason("49 of 55 assays in 5 batches")

    review.get_by_label("Batch in front").select_option("B1")
    review.get_by_role("button", name="Exclude…").press("Enter")
    page.get_by_label("Exclude", exact=True).select_option("batch")
    page.keyboard.press("Tab")
    give_reason("38 of 44 assays in 4 batches")
    expect(listed).to_have_count(4)
    kinds = [(each["batch"], each["kind"]) for each in service.get("/exclusions", status="valid")["items"]]
    assert sorted(kinds) == [("B1", "batch"), ("B3", "assay"), ("B3", "tag"), ("B5", "time")]

    review.get_by_role("button", name="Undo excluding B3, base").click()
    give_reason("41 of 44 assays in 4 batches")
    expect(review).to_contain_text("base stays at exactly 13")
    page.keyboard.press("Escape")
    expect(page.get_by_label("base (in 4 of 4 batches)")).to_be_checked()
    expect(page.get_by_role("group", name="Batches").locator("label")).to_have_count(4)
    assert layout_faults(page) == []
    assert page.faults == []
