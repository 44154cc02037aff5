"""Every entry about a batch is corrected and undone in the console, while no reading arrives."""

from playwright.sync_api import expect

from browser import fill_in, watched_page
from pushing import push, trusted_plant
from support import cli


def test_an_operator_reopens_corrects_discards_and_restores_a_batch(browser, tmp_path, serve):
    service = serve(trusted_plant(tmp_path / "home"))
    push(service, "R1", "H1", 0, range(12), with_age=True)
    service.http.patch("/batches/H1", json={"recipe": "fast"})
    page = watched_page(browser, service.url)
    page.goto(cli("user", "add", "op", "--role", "operator", "--address", service.url, "--home", service.home).out)
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("link", name="H1", exact=True).click()
    dialog, title = page.get_by_role("dialog"), page.get_by_role("heading", level=1)

    def act(button, submit=None, **fields):
        page.get_by_role("button", name=button, exact=True).click()
        for name, value in fields.items():
            field = dialog.locator(f"[name={name}]")
            field.select_option(value) if name == "vessel" else field.fill(value)
        dialog.get_by_role("button", name=submit or button).click()

    def stored(*keys):
        expect(dialog).to_have_count(0)
        (batch,) = service.get("/batches")["items"]
        return [batch[key] for key in keys]

    act("End the batch")
    act("Reopen", reason="wrong vessel")
    assert stored("end") == [None]
    act("End the batch")
    expect(page.get_by_role("button", name="Reopen", exact=True)).to_be_visible()
    act("Correct", "Save", end="", recipe="", reason="still running")
    assert stored("end", "recipe") == [None, None]

    act("Correct", "Save", name="2024/H2 ", vessel="R2", reason="a slip")
    expect(title).to_have_text("2024/H2")
    assert stored("name", "vessel") == ["2024/H2", "R2"]
    act("Discard", reason="only a trial")
    expect(title).to_have_text("2024/H2~discarded")
    expect(page.locator("main")).to_contain_text("only a trial")
    for refused in ("Correct", "Enter an addition", "Enter conditions"):
        expect(page.get_by_role("button", name=refused, exact=True)).to_have_count(0)
    assert service.get("/vessels/R2")["batch"] is None
    act("Restore", reason="it was real")
    expect(title).to_have_text("2024/H2")
    assert page.faults == []

    act("Correct", "Save", name="..", reason="a slip")
    expect(dialog).to_contain_text("cannot name a batch")
    dialog.get_by_role("button", name="Cancel").click()
    page.get_by_role("link", name="Plant").click()
    expect(page.get_by_role("article", name="R1")).to_contain_text("No batch is running")
    expect(page.get_by_role("article", name="R2")).to_contain_text("2024/H2")
    expect(page.get_by_role("article", name="R2")).not_to_contain_text("Waiting for inoculation")
