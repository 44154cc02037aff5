"""The People and Audit pages, and an open console that follows its user and its plant."""

import polars as pl
import pytest
from playwright.sync_api import expect

from browser import watched_page
from signing_in import signed_in
from softassay.audit import queries as audit
from support import T0, connected, free_port, push_plant


@pytest.fixture
def service(tmp_path, serve):
    return serve(push_plant(tmp_path / "home"), "serve", "--port", str(free_port()))


def console(browser, service, name, role, address):
    page = watched_page(browser, service.url)
    cookie = signed_in(service, name, role).cookies["softassay"]
    page.context.add_cookies([{"name": "softassay", "value": cookie, "url": service.url}])
    page.goto(f"{service.url}/#/{address}")
    return page


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_disabling_asks_first_and_an_open_console_follows_its_user(browser, service):
    admin = console(browser, service, "ann", "administrator", "people")
    user = console(browser, service, "राम", "viewer", "lab")
    expect(user.get_by_role("button", name="राम")).to_contain_text("viewer")
    log_sample, row = user.get_by_role("button", name="Log the sample"), admin.get_by_role("row", name="राम")
    for role, buttons in (("analyst", 1), ("operator", 0)):
        click(admin, "Change role of राम")
        admin.get_by_label("Role", exact=True).select_option(role)
        click(admin, "Save")
        expect(user.get_by_role("button", name="राम")).to_contain_text(role)
        expect(user.get_by_role("heading", name="Lab", exact=True)).to_be_visible()
        expect(log_sample).to_have_count(buttons)

    click(admin, "Disable राम")
    click(admin, "Cancel")
    assert not any(each["disabled"] for each in service.get("/users")["items"])
    click(admin, "Disable राम")
    click(admin, "Disable")
    expect(row).to_contain_text("Disabled")
    expect(user.get_by_role("heading", name="Sign in")).to_be_visible()
    click(admin, "Enable राम")
    expect(row).to_contain_text("Active")
    assert admin.faults == []

    click(admin, "Disable ann")
    expect(admin.get_by_role("dialog")).to_contain_text("This is you")
    click(admin, "Disable")
    expect(admin.get_by_role("dialog")).to_contain_text("only administrator who can sign in")


def test_an_open_console_follows_the_zone_vessels_and_analytes(browser, service, serve):
    service.post("/batches", {"name": "B1", "vessel": "R1", "start": T0.isoformat()})
    service.post("/samples", {"id": "S1", "batch": "B1", "time_h": 2})
    page = console(browser, service, "eve", "engineer", "lab")
    expect(page.get_by_role("row", name="S1")).to_contain_text("2024-03-01 03:00")
    page.evaluate("window.notReloaded = true")
    service.stop()
    file = service.home / "plant.toml"
    changed = file.read_text().replace("Europe/Berlin", "Asia/Tokyo").replace("R2", "R9")
    file.write_text(changed.replace("[analytes]\n", '[analytes]\nlactate = { unit = "g/L" }\n'))
    serve(service.home, "serve", "--port", service.url.rpartition(":")[2])

    expect(page.get_by_role("row", name="S1")).to_contain_text("2024-03-01 11:00")
    expect(page.locator("#bar")).to_contain_text("Asia/Tokyo")
    expect(page.locator("option", has_text="lactate")).to_have_count(1)
    page.get_by_role("link", name="Batches").click()
    click(page, "Start a batch")
    expect(page.get_by_role("dialog").get_by_label("Vessel").locator("option")).to_have_text(["R1", "R9"])
    assert page.evaluate("window.notReloaded")


def test_the_trail_is_filtered_paged_and_followed_from_a_result(browser, service):
    service.post("/batches", {"name": "B1", "vessel": "R1", "start": T0.isoformat()})
    service.post("/samples", {"id": "S1", "batch": "B1", "time_h": 2})
    for typed in ({"value": 12}, {"value": 1.2, "reason": "slipped digit"}):
        service.post("/assays", {"batch": "B1", "time_h": 2, "analyte": "biomass"} | typed)
    with connected(service.home, writing=True) as db:
        audit.record_many(db, "Émile", [audit.Change("limits set", f"limit {number}") for number in range(250)])
    page = console(browser, service, "val", "viewer", "lab")
    rows = page.locator("tbody tr")

    page.get_by_role("link", name="History of the result: biomass").first.click()
    expect(rows).to_contain_text(["slipped digit", "assay entered", "sample logged"])
    expect(rows).to_have_count(3)
    page.get_by_role("link", name="History of the batch").first.click()
    expect(rows.last).to_contain_text("batch started")
    page.get_by_role("link", name="Show the whole trail").click()

    page.get_by_label("Person").select_option("Émile")
    expect(rows.first).to_contain_text("limit 249")
    for button, first in (("Older", "limit 149"), ("Older", "limit 49"), ("Newer", "limit 149")):
        rows.last.scroll_into_view_if_needed()
        click(page, button)
        expect(rows.first).to_contain_text(first)
        expect(rows.first).to_be_in_viewport()

    page.get_by_label("Person").select_option("")
    page.get_by_label("Kind").select_option("assay corrected")
    page.get_by_label("Search the audit trail").fill("1.2 G/l")
    expect(rows).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert pl.read_csv(download.value.path())["old"].to_list() == ["value: 12 g/L; status: valid"]
    page.get_by_label("Last day").fill("2024-01-01")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert page.faults == []
