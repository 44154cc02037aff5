"""From an alarm about a batch to its answer."""

from playwright.sync_api import expect

from browser import fill_in, watched_page
from pushing import push, push_two_runs_as_one, trusted_plant
from support import cli


def test_an_operator_splits_a_batch_from_its_alarm_and_enters_an_inoculation(browser, tmp_path, serve, model):
    service = serve(trusted_plant(tmp_path / "home"))
    service.deploy(model, "R1")
    service.deploy(model, "R2")
    push_two_runs_as_one(service, "R1", "X")
    push(service, "R2", "Y", 0, range(20))
    page = watched_page(browser, service.url)
    page.goto(cli("user", "add", "op", "--role", "operator", "--address", service.url, "--home", service.home).out)
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    first_tile, second_tile = (page.get_by_role("article", name=name) for name in ("R1", "R2"))
    dialog = page.get_by_role("dialog")

    expect(first_tile).to_contain_text("may be two batches")
    first_tile.get_by_role("link", name="may be two batches").click()
    page.get_by_role("row").get_by_role("button", name="Split the batch X").click()
    expect(dialog.get_by_label("End of the first")).to_have_value("2024-03-05T05:00")
    dialog.get_by_label("Inoculation of the second").fill("2024-03-07T07:00")
    dialog.get_by_label("Reason").fill("two runs")
    dialog.get_by_role("button", name="Split").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("X~2")

    page.get_by_role("link", name="Plant").click()
    expect(first_tile).to_contain_text("50.0 h")
    expect(first_tile).not_to_contain_text("may be two batches")
    second_tile.get_by_role("button", name="Enter the inoculation").click()
    dialog.get_by_label("Inoculation").fill("2024-03-01T01:00")
    dialog.get_by_role("button", name="Save").click()
    expect(second_tile).to_contain_text("18.0 h")
    assert page.faults == []

    first_tile.get_by_role("link", name="X~2", exact=True).click()
    page.get_by_role("button", name="Merge").click()
    dialog.get_by_label("Reason").fill("it was one after all")
    dialog.get_by_role("button", name="Merge").click()
    page.get_by_role("button", name="It is one batch").first.click()
    dialog.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("X")
    expect(page.locator("main")).not_to_contain_text("This may be two batches")
