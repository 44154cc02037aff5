"""An operator corrects additions and notes, and presses a button again after its answer was lost."""

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from support import T0, Running, cli, push_plant


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(push_plant(tmp_path_factory.mktemp("additions") / "home"))
    for name, vessel in (("B1", "R1"), ("B2", "R2")):
        running.post("/batches", {"name": name, "vessel": vessel, "start": T0.isoformat()})
    yield running
    running.kill()


@pytest.fixture(scope="module")
def page(browser, service):
    page = watched_page(browser, service.url)
    link = cli("user", "add", "op", "--role", "operator", "--address", service.url, "--home", service.home)
    page.goto(link.out.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_be_visible()
    yield page
    assert [each for each in page.faults if not each.startswith("Failed to load resource")] == []


def submit(page, opener, action, fields):
    page.get_by_role("button", name=opener).click()
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.get_by_label(label, exact=True).fill(value)
    dialog.get_by_role("button", name=action, exact=True).click()
    return dialog


def finish(page, *arguments):
    expect(submit(page, *arguments)).to_have_count(0)


def test_additions_are_voided_restored_and_corrected_and_the_volumes_follow(page, service):
    page.goto(f"{service.url}/#/batch/B1")
    first = {"Volume (L)": "1", "Batch age (h)": "10", "glucose (g/L)": "500"}
    dialog = submit(page, "Enter an addition", "Add", first)
    expect(dialog.get_by_role("alert")).to_contain_text("broth volume at that age is not known")
    page.keyboard.press("Escape")
    finish(page, "Enter an addition", "Add", first | {"Broth volume (L)": "10"})
    finish(page, "Enter an addition", "Add", first | {"Volume (L)": "2", "Batch age (h)": "20"})
    second = page.get_by_role("row").filter(has_text="Added 2 L")
    expect(second).to_contain_text("11 L derived")

    finish(page, "Void the addition at 10.0 h", "Void", {"Reason": "typo"})
    assert page.locator("#message").inner_text() == ""
    expect(second).to_contain_text("Not known")
    finish(page, "Restore the addition at 10.0 h", "Restore", {"Reason": "correct it instead"})
    finish(page, "Correct the addition at 10.0 h", "Correct", {"Broth volume (L)": "100", "Reason": "typo"})
    expect(second).to_contain_text("101 L derived")
    expect(page.get_by_role("row").filter(has_text="Added 1 L, glucose 500 g/L")).to_contain_text("100 L stated")
    finish(page, "Correct the addition at 20.0 h", "Correct", {"Reason": "nothing"})
    expect(page.locator("#message")).to_have_text("Nothing was changed.")

    dialog = submit(page, "Enter an addition", "Add", first)
    expect(dialog).to_contain_text("the latest is 103 L")
    expect(dialog.get_by_role("alert")).to_contain_text("already stored")
    page.keyboard.press("Escape")
    service.http.patch("/batches/B1", json={"start": "2024-03-01T05:00Z", "reason": "late"}).raise_for_status()
    service.post("/batches/B1/additions", {"time": "2024-03-01T06:00Z", "volume": 3, "broth_volume": 90})
    service.http.patch("/batches/B1", json={"start": "2024-03-01T07:00Z", "reason": "later"}).raise_for_status()
    expect(page.get_by_role("row").filter(has_text="Added 3 L")).to_contain_text("Not counted: before the start")


def test_pressing_add_again_after_a_lost_answer_stores_one_bolus(page, service):
    def lose_answer(route):
        if route.request.method != "POST":
            return route.continue_()
        route.fetch()
        route.abort()

    page.goto(f"{service.url}/#/batch/B2")
    expect(page.get_by_role("heading", name="B2")).to_be_visible()
    page.route("**/additions", lose_answer)
    dialog = submit(page, "Enter an addition", "Add", {"Volume (L)": "1", "Broth volume (L)": "100"})
    expect(dialog.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/additions")
    with page.expect_response(lambda response: response.request.method == "POST") as again:
        dialog.get_by_role("button", name="Add").click()
    assert again.value.headers["idempotent-replayed"] == "true"
    expect(dialog).to_have_count(0)
    assert len(service.get("/batches/B2/additions")["items"]) == 1

    # After a success, the same text is a new note.
    for count in (1, 2):
        page.get_by_label("Note", exact=True).fill("fome")
        page.get_by_role("button", name="Add the note").click()
        expect(page.get_by_role("row").filter(has_text="fome")).to_have_count(count)


def test_a_note_is_corrected_voided_and_restored(page, service):
    service.post("/batches/B1/notes", {"text": "fome"})
    page.goto(f"{service.url}/#/batch/B1")
    expect(page.get_by_role("heading", name="B1")).to_be_visible()
    finish(page, "Correct the note", "Correct", {"Note": "foam", "Reason": "spelling"})
    finish(page, "Void the note", "Void", {"Reason": "wrong batch"})
    expect(page.locator("s", has_text="foam")).to_be_visible()
    finish(page, "Restore the note", "Restore", {"Reason": "it was this batch"})
    expect(page.get_by_role("row").filter(has_text="foam")).to_contain_text("foam (edited)")


def marks_on_the_chart(page):
    return page.get_by_role("img", name="over batch age").locator(".shape-label-text")


def test_an_open_page_and_its_dialog_stay_with_a_batch_whose_name_goes_to_another(page, service):
    def start(year):
        period = {"start": f"{year}-01-01T00:00Z", "end": f"{year}-01-03T00:00Z"}
        return service.post("/batches", {"name": "C", "vessel": "R1", **period})["id"]

    first = start(2022)
    service.post("/batches/C/notes", {"text": "foam"})
    service.post("/batches/C/additions", {"time": "2022-01-01T02:00Z", "volume": 1, "broth_volume": 90})
    page.goto(f"{service.url}/#/batch/C")
    expect(marks_on_the_chart(page)).to_have_text(["+", "✎"])
    page.get_by_role("button", name="Enter an addition").click()
    page.get_by_label("Volume (L)", exact=True).fill("2")
    page.get_by_label("Batch age (h)", exact=True).fill("9")

    service.http.patch("/batches/C", json={"name": "D", "start": "2022-01-01T03:00Z", "reason": "x"}).raise_for_status()
    second = start(2023)
    expect(page).to_have_url(f"{service.url}/#/batch/D")
    expect(marks_on_the_chart(page)).to_have_text(["✎"])
    page.get_by_role("dialog").get_by_role("button", name="Add").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [len(service.get(f"/batches/{each}/additions")["items"]) for each in (first, second)] == [2, 0]
    finish(page, "Void the note", "Void", {"Reason": "wrong batch"})
    expect(marks_on_the_chart(page)).to_have_text(["+"])
