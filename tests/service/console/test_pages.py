"""The console on pushed data: typing results, markup in names, roles and small screens."""

import re

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from support import Running, cli, pensim_batches, push_plant, pushed_rows, wait_for

MARKUP = "<img src=x onerror=alert(1)>/<b>#?%{x}"
PAGES = "plant", "batches", "lab", "models", "sources", "audit", "people", "alarms"


@pytest.fixture(scope="module")
def service(tmp_path_factory, model):
    home = push_plant(tmp_path_factory.mktemp("pages") / "home")
    (home / "plant.toml").write_text(
        (home / "plant.toml").read_text().replace('"push"\n', '"push"\ntrust_clock = true\n', 1)
    )
    running = Running(home)
    running.deploy(model, "R1")
    running.rows = pushed_rows(pensim_batches(1, seed=9)[0], name=MARKUP)
    running.post("/vessels/R1/readings", {"rows": running.rows[:60] + running.rows[80:150]})
    running.post("/vessels/R2/readings", {"rows": [row | {"batch": "plain"} for row in running.rows[:9]]})
    yield running
    running.kill()


def signed_in(browser, service, name, role, **options):
    page = watched_page(browser, service.url, **options)
    page.goto(cli("user", "add", name, "--role", role, "--address", service.url, "--home", service.home).out.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_contain_text("penicillin")
    return page


def test_an_analyst_logs_a_sample_types_results_and_decides_on_a_held_one(browser, service):
    page = signed_in(browser, service, "analyst", "analyst")
    page.goto(f"{service.url}/#/lab")
    page.get_by_label("Sample id").fill("S1")
    page.keyboard.press("Enter")
    expect(page.get_by_label("From")).to_have_value("sample S1")
    page.get_by_label("Result", exact=True).focus()
    for typed, said in (("1,250", "could be 1.250 or 1250"), ("55,5", "penicillin 55.5 g/L"), ("<0.1", "biomass <0.1")):
        page.keyboard.press("Control+A")
        page.keyboard.type(f"{typed}\n")
        expect(page.locator("body")).to_contain_text(said)
    service.post("/vessels/R1/readings", {"rows": service.rows[150:153]})
    waiting = page.locator("section", has_text="Waiting for a decision")
    expect(waiting).to_contain_text("far from the estimate")
    waiting.get_by_role("button", name="Correct").click()
    fill_in(page, "0.9", "slipped digit")
    expect(waiting).to_contain_text("No result needs a decision")
    stored = service.get("/assays")["items"]
    assert [(each["value"], each["status"]) for each in stored] == [(55.5, "replaced"), (0.1, "valid"), (0.9, "valid")]
    assert page.faults == []


def test_markup_stays_text_gaps_are_open_and_times_are_the_plants(browser, service):
    page = signed_in(browser, service, "operator", "operator", timezone_id="Asia/Tokyo")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator("main")).to_contain_text("inoculated 2024-03-01 01:00 CET")
    page.get_by_label("Note", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    line = wait_for(
        lambda: page.evaluate("document.querySelector('.js-plotly-plot')?.data.find(t => t.name == 'Estimate')")
    )
    assert [round(age) for age, value in zip(line["x"], line["y"], strict=True) if value is None] == [59]
    page.goto(f"{service.url}/#/batch/plain")
    page.get_by_label("Overlay another batch").select_option(MARKUP)
    page.get_by_role("button", name="Overlay", exact=True).click()
    expect(page.locator(".legendtext", has_text=MARKUP)).to_be_visible()
    page.goto(f"{service.url}/#/audit")
    expect(page.get_by_role("cell", name=f"text: {MARKUP}")).to_be_visible()
    assert page.faults == []


def test_a_viewer_on_a_tablet_sees_every_page_and_no_way_to_change_anything(browser, service):
    page = signed_in(browser, service, "screen", "viewer", width=768, height=1024, has_touch=True)
    for name in (*PAGES, "batch/plain"):
        page.goto(f"{service.url}/#/{name}")
        expect(page).to_have_title(re.compile(name.split("/")[-1], re.IGNORECASE))
        expect(page.locator("main")).not_to_contain_text(re.compile("Loading|Connecting"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 768, name
        changes = re.compile("^(Start|Train|Deploy|Add|Void|Correct|End|Enter|Promote|Retire|Split|Merge)")
        expect(page.get_by_role("button", name=changes)).to_have_count(0)
    expect(chart := page.locator(".js-plotly-plot")).to_be_visible()
    page.set_viewport_size({"width": 1024, "height": 768})
    wait_for(lambda: abs(chart.locator(".main-svg").first.bounding_box()["width"] - chart.bounding_box()["width"]) < 2)
    assert chart.bounding_box()["height"] > 400
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("/api/v1/vessels/{vessel}/readings")).to_be_visible()
    assert page.faults == []
    page.goto(service.url)
    expect(page.get_by_role("article", name="R1")).to_be_visible()
    cli("user", "change", "screen", "--disable", "--home", service.home)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_dialogs_offer_every_choice_on_a_slow_link(browser, service):
    page, held = signed_in(browser, service, "slow", "engineer"), []
    page.route("**/api/v1/stream*", lambda route: None)
    page.route("**/api/v1/sensors*", lambda route: held.append(route))
    page.goto(f"{service.url}/#/models")
    page.reload()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_role("dialog").get_by_label("Model", exact=True)).to_have_value("sensor")
    assert held
    page.goto(f"{service.url}/#/alarms")
    page.get_by_role("button", name="Add limits").click()
    expect(page.get_by_role("dialog").get_by_label("Vessel").locator("option")).to_have_text(
        ["Every vessel", "R1", "R2"]
    )
