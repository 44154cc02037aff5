"""Spectra in the console: importing them, training and deploying on them, and watching the probe."""

from playwright.sync_api import expect

from browser import fill_in, layout_faults, watched_page
from spectral_home import plant_with_probe, pushed, write_files
from support import TRAINING_S, cli


def test_spectra_alone_lead_from_files_to_a_live_batch_whose_probe_falls_silent(browser, serve, tmp_path):
    service = serve(plant_with_probe(tmp_path / "home"))
    page = watched_page(browser, service.url)
    link = cli("user", "add", "eve", "--role", "engineer", "--address", service.url, "--home", service.home).out
    page.goto(link.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")

    def press(name):
        page.get_by_role("button", name=name, exact=True).last.click()

    def check_layout(name):
        for width in (390, 1440):
            page.set_viewport_size({"width": width, "height": 900})
            page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
            assert layout_faults(page) == [], name

    write_files(tmp_path / "runs", range(1, 5))
    (tmp_path / "runs" / "online.csv").unlink()
    press("Import past batches")
    page.locator("[webkitdirectory]").set_input_files(tmp_path / "runs")
    expect(page.get_by_role("status").first).to_contain_text("New: 4 batches and 32 assays")
    expect(page.get_by_label("Content of runs/spectra.csv")).to_have_value("spectra")
    check_layout("import")
    with page.expect_response(lambda response: "uploads" in response.url):
        press("Confirm and import")

    page.goto(f"{service.url}/#/models")
    press("Train")
    page.get_by_label("Name of the new model").fill("probe")
    for analyte in page.get_by_role("group", name="Analytes").get_by_role("checkbox").all():
        analyte.set_checked(analyte.get_attribute("value") == "biomass")
    press("Choose batches")
    expect(page.get_by_label("Spectra", exact=True)).to_have_value("raman")
    page.get_by_label("Method").select_option("pls")
    page.get_by_label("Range from").fill("600")
    press("Start training")
    expect(page.get_by_role("dialog")).to_contain_text("Give both ends of the range")
    page.get_by_label("Range to").fill("1000")
    check_layout("training")
    press("Start training")
    page.get_by_role("button", name="Report").click(timeout=TRAINING_S * 1000)
    expect(page.get_by_role("dialog")).to_contain_text("600.0 to 1000")
    expect(page.get_by_role("img", name="The typical spectrum").locator(".hm image")).to_be_visible()
    page.get_by_role("img", name="The typical spectrum").scroll_into_view_if_needed()
    check_layout("report")
    press("Close")

    press("Deploy probe version 1")
    page.get_by_label("R1", exact=True).check()
    expect(page.get_by_label("spectra on R1")).to_have_value("raman")
    check_layout("deployment")
    press("Deploy")
    expect(page.get_by_role("dialog")).to_be_hidden()

    rows, panel = pushed("live", 7, spectra_until_h=12), page.get_by_role("region", name="Spectra")
    service.post("/vessels/R1/readings", {"rows": rows[:51]})
    page.goto(f"{service.url}/#/")
    page.get_by_role("link", name="live").first.click()
    expect(panel).to_contain_text("The last spectrum is from 12.0 h")
    expect(panel).to_contain_text("The bands of probe version 1")
    expect(panel).not_to_contain_text("No current spectrum")
    expect(page.get_by_text("This model has no tags")).to_be_visible()
    check_layout("batch")
    service.post("/vessels/R1/readings", {"rows": rows[51:]})
    expect(panel).to_contain_text("No current spectrum Cause: no new one came between 12.0 and")
    check_layout("silent")
    assert page.faults == []
