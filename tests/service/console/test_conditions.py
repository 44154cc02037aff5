"""An operator enters, corrects and removes conditions."""

from playwright.sync_api import expect

from browser import fill_in, watched_page
from conditioned import conditioned_model, conditioned_plant
from support import cli


def test_an_operator_enters_corrects_and_removes_a_condition(browser, tmp_path, serve):
    service = serve(conditioned_plant(tmp_path / "home"))
    service.deploy(conditioned_model(), "R2")
    page = watched_page(browser, service.url)
    page.goto(cli("user", "add", "op", "--role", "operator", "--address", service.url, "--home", service.home).out)
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    dialog, panel = page.get_by_role("dialog"), page.get_by_role("region", name="Conditions")

    def row(name):
        return panel.get_by_role("table").first.get_by_role("row").filter(has_text=name)

    page.get_by_role("article", name="R2").get_by_role("button", name="Start a batch").click()
    dialog.get_by_label("Batch name").fill("X")
    expect(dialog).to_contain_text("Trained on 14 to 16 g/L. missing")
    dialog.get_by_label("inducer (mmol/L)").fill("0,4")
    dialog.get_by_label("Recipe").fill("other")
    expect(dialog).to_contain_text("Trained on A, B. If empty: B.")
    dialog.get_by_role("button", name="Add another condition").click()
    fill_in(page, "Medium lot", "<b>L7</b>")
    expect(row("inducer")).to_contain_text("0.4 mmol/L")
    expect(row("medium_lot")).to_contain_text("<b>L7</b>")
    expect(row("strain")).to_contain_text("Recipe default")
    expect(row("initial_glucose")).to_contain_text("missing")

    panel.get_by_role("button", name="Enter conditions").click()
    dialog.get_by_label("initial_glucose (g/L)").fill("5000")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("is impossible")
    page.faults.clear()
    dialog.get_by_label("initial_glucose (g/L)").fill("50")
    dialog.get_by_role("button", name="Save").click()
    row("initial_glucose").get_by_role("button", name="Correct").click()
    dialog.get_by_label("initial_glucose (g/L)").fill("15")
    dialog.get_by_label("Reason").fill("typo")
    dialog.get_by_role("button", name="Save").click()
    expect(row("initial_glucose")).to_contain_text("op: typo")
    row("inducer").get_by_role("button", name="Remove").click()
    dialog.get_by_label("Reason").fill("none was added")
    dialog.get_by_role("button", name="Remove").click()
    expect(row("inducer")).to_contain_text("missing")
    expect(row("inducer")).to_contain_text("Removed by op: none was added")
    assert service.get("/batches/X")["conditions"] == {"initial_glucose": 15, "medium_lot": "<b>L7</b>", "strain": "B"}
    assert page.faults == []
