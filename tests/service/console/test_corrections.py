"""An analyst puts samples and results right, on the Lab page and in a batch's table."""

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from pushing import at, push, trusted_plant
from support import Running, cli


@pytest.fixture(scope="module")
def service(tmp_path_factory, model):
    """Batch A runs in R1 with a sensor. Batch B has been started in R2, which has sent nothing."""
    running = Running(trusted_plant(tmp_path_factory.mktemp("corrections") / "home"))
    running.deploy(model, "R1")
    push(running, "R1", "A", 0, range(60), with_age=True)
    running.post("/batches", {"name": "B", "vessel": "R2", "start": at(10)})
    yield running
    running.kill()


@pytest.fixture(scope="module")
def signed_in(browser, service):
    page = watched_page(browser, service.url)
    invitation = cli("user", "add", "ana", "--role", "analyst", "--address", service.url, "--home", service.home)
    page.goto(invitation.out.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_be_visible()
    return page


@pytest.fixture
def page(signed_in, service):
    signed_in.goto(f"{service.url}/#/lab")
    yield signed_in
    # Chromium logs each request that the service refuses.
    assert [fault for fault in signed_in.faults if "409 (Conflict)" not in fault] == []


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def log_sample(page, vessel, name, time="", after_feed=False):
    form = section(page, "Log a sample")
    form.get_by_label("Vessel").select_option(label=vessel)
    form.get_by_label("Sample id").fill(name)
    form.get_by_label("Sampling time").fill(time)
    form.get_by_label("after a feed").set_checked(after_feed)
    form.get_by_role("button", name="Log the sample").click()
    expect(page.get_by_label("From")).to_have_value(f"sample {name}")


def type_result(page, analyte, value):
    page.get_by_label("Analyte").select_option(analyte)
    page.get_by_label("Result", exact=True).fill(value)
    page.keyboard.press("Enter")


def answer(page, action, reason):
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Reason").fill(reason)
    dialog.get_by_role("button", name=action, exact=True).click()
    expect(dialog).to_have_count(0)


def standing(service, sample):
    found = service.get("/assays", status="valid")["items"]
    return [(each["batch"], round(each["time_h"], 2), each["value"]) for each in found if each["sample"] == sample]


def test_a_sample_is_moved_with_its_result_moved_back_and_voided(page, service):
    log_sample(page, "R2 (B)", "S1", "2024-03-02T07:19", after_feed=True)
    expect(section(page, "Log a sample").get_by_label("after a feed")).not_to_be_checked()
    type_result(page, "biomass", "2,5")
    expect(page.locator("#message")).to_have_text("Stored biomass 2.5 g/L for sample S1, B at 20.3 h.")
    for source, vessel, place in (("B", "R1 (A)", ("A", 30.32)), ("A", "R2 (B)", ("B", 20.32))):
        page.get_by_role("button", name=f"Correct or move sample S1 of {source}").click()
        page.get_by_role("dialog").get_by_label("Vessel").select_option(label=vessel)
        answer(page, "Save", "wrong vessel")
        assert standing(service, "S1") == [(*place, 2.5)]
    page.get_by_role("button", name="Void sample S1").click()
    answer(page, "Void", "tube was dropped")
    cells = section(page, "Latest results").get_by_role("row").nth(1).get_by_role("cell")
    expect(cells).to_contain_text(["S1", "20.3 h", "2.5 g/L", "void (tube was dropped)", "2024-03-02 07:19 CET"])
    expect(page.get_by_label("From")).to_have_value("")
    assert standing(service, "S1") == []


def test_typing_again_says_what_was_stored_and_asks_for_a_reason(page, service):
    message, form = page.locator("#message"), section(page, "Enter a result")
    log_sample(page, "R2 (B)", "S2", "2024-03-02T12:07")
    page.get_by_label("From").select_option("batch B")
    form.get_by_label("Batch age").fill("24")
    form.get_by_label("after a feed").check()
    form.get_by_label("Batch age").fill("25,1")
    expect(form.get_by_label("after a feed")).not_to_be_checked()
    type_result(page, "glucose", "<")
    expect(form.get_by_role("alert")).to_have_text("Type the result as a number, such as 1.25 or <0.1.")
    type_result(page, "glucose", "3")
    expect(message).to_have_text("Stored glucose 3 g/L for sample S2, B at 25.1 h.")
    type_result(page, "glucose", "3")
    expect(message).to_contain_text("Nothing has changed")
    page.get_by_role("button", name="Void glucose of B").click()
    answer(page, "Void", "thought it was wrong")
    type_result(page, "glucose", "3")
    expect(form.get_by_role("alert")).to_contain_text("was voided (thought it was wrong); give a reason")
    expect(form.get_by_label("Reason")).to_be_focused()
    fill_in(page, "it was right")
    expect(message).to_contain_text("Stored glucose 3 g/L")
    expect(form.get_by_label("Reason")).to_have_count(0)
    assert standing(service, "S2") == [("B", 25.12, 3)]


def test_a_held_result_stands_beside_its_estimate_and_is_decided_in_the_batchs_table(page, service):
    log_sample(page, "R1 (A)", "S3")
    type_result(page, "penicillin", "55")
    expect(page.locator("#message")).to_contain_text("It is held and not used, as it is far from the estimate of 0.")
    expect(section(page, "Latest results").get_by_role("row").nth(1)).to_contain_text(
        "held far from the estimate of 0."
    )
    page.goto(f"{service.url}/#/batch/A")
    page.get_by_role("button", name="penicillin", exact=True).click()
    table = section(page, "Assays beside estimates")
    newest = table.get_by_role("row").nth(1)
    newest.get_by_role("button", name="Accept").click()
    expect(newest).to_contain_text("accepted")
    for value, status in (("55", "held"), ("0,1", "valid (slipped)")):
        newest.get_by_role("button", name="Correct").click()
        fill_in(page, value, "slipped")
        expect(newest).to_contain_text(status)
    newest.get_by_role("button", name="Void").click()
    answer(page, "Void", "wrong tube")
    expect(newest).to_contain_text("void (wrong tube)")
    newest.get_by_role("button", name="Enter again").click()
    answer(page, "Enter", "right tube")
    expect(newest).to_contain_text("valid (right tube)")
    assert standing(service, "S3") == [("A", 58, 0.1)]


def test_the_form_stays_with_a_batch_that_ends_and_takes_its_harvest_sample(page, service):
    vessel = section(page, "Log a sample").get_by_label("Vessel")
    vessel.select_option(label="R1 (A)")
    service.post("/batches/A/end")
    expect(vessel.locator("option:checked")).to_have_text("R1 (A, ended)")
    page.get_by_label("Sample id").fill("harvest")
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_have_text("Logged harvest: A at 58.0 h.")
