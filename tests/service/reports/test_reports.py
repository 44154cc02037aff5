"""Key figures and reports over REST, from commands and in the console, on one running service."""

import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from sqlalchemy import event

from browser import fill_in, layout_faults, watched_page
from softassay.batches.queries import list_batches
from softassay.reports.figures import stored
from softassay.simulator import pensim
from softassay.store.home import Home
from softassay_models import modelfile
from support import Running, cli, connected, pensim_batches, push_plant, pushed_rows, refusal, wait_for

MARKUP = '<img src=x onerror="alert(1)">'
RATE = '[rates]\ngrowth_rate = { kind = "growth", of = "biomass", unit = "1/h" }\n'
CONDITIONS = {"initial_glucose": 15, "feed_glucose": 600}


@pytest.fixture(scope="module")
def batches():
    return pensim_batches(3, seed=9)


@pytest.fixture(scope="module")
def files(tmp_path_factory, batches, model):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "model").write_bytes(modelfile.dumps(model))

    def write(name, units, ages, values):
        headings = ["time_h", *(f"{each} [{unit}]" for each, unit in units.items())]
        tables = [
            pl.DataFrame(np.column_stack([getattr(each, ages), getattr(each, values)]), headings) for each in batches
        ]
        named = [table.with_columns(batch=pl.lit(each.name)) for table, each in zip(tables, batches, strict=True)]
        pl.concat(named).write_csv(folder / name)

    write("online", pensim.TAGS, "time_h", "values")
    write("assays", pensim.ANALYTES, "assay_time_h", "assays")
    (folder / "conditions").write_text(
        "batch,strain,initial_glucose,feed_glucose\nB1,K12,15,600\nB2,BL21,9,600\nB3,K12,12,\n"
    )
    return folder


def options(files):
    return [word for name in ("online", "assays", "conditions") for word in (f"--{name}", files / name)]


def started(home, batches, model):
    """A service with a running batch that has a sensor and a rate, and one without sensor or assays."""
    plant = home / "plant.toml"
    plant.write_text(plant.read_text() + RATE)
    running = Running(home)
    running.deploy(model, "R1")
    running.rows = pushed_rows(batches[0])
    for row in running.rows[100:110]:
        row["do"] = None
    running.post("/vessels/R1/readings", {"rows": running.rows[:150]})
    running.post("/vessels/R2/readings", {"rows": pushed_rows(batches[1], slice(20), "bare/1")})
    running.http.patch("/batches/live", json={"conditions": CONDITIONS}).raise_for_status()
    return running


@pytest.fixture(scope="module")
def service(files, batches, model):
    home = push_plant(files / "home")
    assert cli("import", *options(files), "--recipe", "pen", "--home", home).code == 0
    running = started(home, batches, model)
    yield running
    running.kill()


def listed(service, **query):
    return {each["name"]: each["figures"] for each in service.get("/key-figures", **query)["items"]}


def text_of(page):
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL).split())


def section(page, heading):
    return text_of(re.search(rf"<h2>{heading}.*?</section>", page, re.DOTALL)[0])


def test_the_figures_of_an_imported_batch_agree_with_the_simulation(service, batches):
    (run,), found = pensim.simulate(1, seed=9), listed(service)["B1"]
    assert found["final_titer"]["value"] == pytest.approx(batches[0].assays[-1, 0])
    assert found["peak_biomass"]["value"] == pytest.approx(batches[0].assays[:, 1].max())
    end, tags = int(found["yield"]["time_h"]), dict(zip(pensim.TAGS, run.tags.T, strict=True))
    titer, _, glucose = run.truth[end]
    consumed = 15 * tags["volume"][0] + 600 * tags["feed"][1 : end + 1].sum() - glucose * tags["volume"][end]
    assert found["yield"]["value"] == pytest.approx(titer * tags["volume"][end] / consumed, rel=0.05)
    assert found["productivity"]["value"] == pytest.approx(titer / end, rel=0.05)
    assert "feed_glucose" in listed(service)["B3"]["yield"]["note"]


def test_the_list_is_filtered_sorted_and_paged(service):
    everything = listed(service)
    by_titer = sorted(["B1", "B2", "B3", "live"], key=lambda name: -everything[name]["final_titer"]["value"])
    assert list(listed(service, sort="-final_titer")) == [*by_titer, "bare/1"]
    assert list(listed(service, sort="final_titer", limit=2, cursor=1)) == by_titer[::-1][1:3]
    assert list(listed(service, sort="condition.initial_glucose", recipe="PEN")) == ["B2", "B3", "B1"]
    assert list(listed(service, condition=["Strain = k12", "initial_glucose<13000 mg/L"])) == ["B3"]
    assert set(listed(service, started_from="2024-03-01", started_to="2024-03-01")) == {"live", "bare/1"}
    assert service.get("/key-figures", started_from="2024-03-02")["total"] == 0
    for query, cause in (({"sort": "titre"}, "final_titer"), ({"condition": "strain>K"}, "needs a number")):
        assert cause in refusal(service.http.get("/key-figures", params=query), 422)


def test_many_batches_take_no_more_queries_than_one_and_long_reading_is_spread_over_calls(service, monkeypatch):
    plant, statements = Home(service.home).plant, []
    with connected(service.home) as db:
        everything = list_batches(db)
        event.listen(db, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))

        def queries_for(some):
            statements.clear()
            stored.StoredFigures().of(db, plant, some)
            return len(statements)

        imported = [batch for batch in everything if batch.vessel is None]
        assert queries_for(imported) == queries_for(imported[:1])
        expected, figures = stored.StoredFigures().of(db, plant, imported), stored.StoredFigures()
        monkeypatch.setattr(stored, "MAX_FRAMES_PER_CALL", 500)
        assert [own["yield"].note for own in figures.of(db, plant, imported).values()].count(stored.NOT_READ_YET) == 1
        assert figures.of(db, plant, imported) == expected


def check_that_figures_follow_the_batch(service):
    def titer():
        return tuple(listed(service)["live"]["final_titer"][key] for key in ("value", "basis", "time_h"))

    wait_for(lambda: titer()[2] == service.age("R1"))
    service.post("/vessels/R1/readings", {"rows": service.rows[150:200]})
    wait_for(lambda: titer()[2] == 198)
    estimated, shown = titer(), service.get("/batches/live/estimates", analyte="penicillin")["items"][-1]
    assert estimated[0] == pytest.approx(shown["value"]) and "estimate" in estimated[1]
    service.post("/assays", {"batch": "live", "time_h": 195, "analyte": "penicillin", "value": round(estimated[0], 2)})
    assert titer() == (round(estimated[0], 2), "assay", 195)
    (assay,) = service.get("/assays", batch="live")["items"]
    service.post(f"/assays/{assay['id']}/void", {"reason": "the wrong tube"})
    assert titer() == estimated
    # The service has read the batch in parts, and the command reads it whole.
    page = service.http.get("/batches/live/report").text
    assert section(cli("report", "live", "--home", service.home).out, "Key figures") == section(page, "Key figures")
    assert "g/g" in section(page, "Key figures")


def test_figures_follow_new_frames_and_corrections(service):
    check_that_figures_follow_the_batch(service)


def test_figures_follow_on_postgresql(on_postgres, files, batches, model):
    running = started(push_plant(files / "on-postgresql"), batches, model)
    try:
        check_that_figures_follow_the_batch(running)
    finally:
        running.kill()


def test_a_running_batch_has_every_part_and_text_stays_text(service, batches):
    service.post("/assays", {"batch": "live", "time_h": 96, "analyte": "biomass", "value": batches[0].assays[7, 1]})
    service.post("/batches/live/notes", {"text": MARKUP})
    service.post("/batches/live/additions", {"time_h": 50, "volume": 0.25, "broth_volume": 100, "note": MARKUP})
    wait_for(lambda: service.get("/alarms", batch="live")["items"])
    answer = service.http.get("/batches/live/report")
    page = answer.text
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert not re.search(r"<img|<script|https?:|url\(", page) and page.count("&lt;img src=x") == 2
    assert "Key figures so far" in page and "feed_glucose 600 g/L" in section(page, "Conditions")
    assert section(page, "Curves").count("training batches of sensor version 1") == 3
    assert "growth_rate (1/h)" in section(page, "Curves")
    assert re.search(r"96.0 h [\d.]+ [\d.]+ \([\d.]+ to [\d.]+\)", section(page, "Assays beside"))
    assert "50.0 h 0.25 L" in section(page, "Additions") and "No data from R1" in section(page, "Alarms")
    assert re.search(r"do .* 10.0 h 1 100.0 and 110.0 h", section(page, "Time not good"))
    assert "sensor version 1 kta-lssvr, trained on 6 batches" in section(page, "Models used")


def test_a_batch_without_sensor_assays_or_frames_has_a_report(service):
    page = service.http.get("/batches/bare/1/report").text
    assert "there is no assay or estimate of penicillin" in page and "aeration (L/h)" in section(page, "Tags")
    service.post("/batches", {"name": "early", "vessel": "R2", "start": "2020-01-01T00:00", "end": "2020-01-02T00:00"})
    assert "There are no readings" in service.http.get("/batches/early/report").text
    service.post("/batches/early/discard", {"reason": "only a test"})
    assert "no batch" in refusal(service.http.get("/batches/none/report"), 404)


def test_files_give_the_figures_that_the_store_gives(service, files):
    imported = service.http.get("/batches/B2/report").text
    plain = cli("report", "b2", *options(files)).out
    with_model = "--model", files / "model", "--mapping", service.home / "plant.toml"
    assert cli("report", "B2", *options(files), *with_model, "--out", files / "B2.html").code == 0
    estimated = (files / "B2.html").read_text()
    assert section(imported, "Key figures") == section(plain, "Key figures") == section(estimated, "Key figures")
    assert "computed afterwards" in estimated and "training batches of model" in section(estimated, "Curves")
    assert "growth_rate (1/h)" in section(estimated, "Curves")
    restated = cli("report", "B2", *options(files), "--roles", "biomass=product").out
    assert re.search(r"Final titer [\d.]+ g/L biomass", section(restated, "Key figures"))
    assert "they have B1; B2; B3" in cli("report", "B9", *options(files)).err
    assert "--online" in cli("report", "B2", "--model", files / "model").err


def test_the_console_compares_batches_and_opens_a_report(service, browser):
    page = watched_page(browser, service.url)
    link = cli("user", "add", "viewer", "--role", "viewer", "--address", service.url, "--home", service.home)
    page.goto(link.out.strip())
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("link", name="Batches").click()
    names = page.locator("tbody td:first-child")
    page.get_by_role("button", name="Sort by Final titer").click()
    expect(names).to_have_text(list(listed(service, sort="-final_titer")))
    page.get_by_label("Conditions").fill("strain=K12, initial_glucose>1")
    page.keyboard.press("Enter")
    expect(names).to_have_count(2)
    page.get_by_label("Tick B3").check()
    page.get_by_label("Tick B1").check()
    assert layout_faults(page) == []
    page.get_by_role("button", name="Overlay").click()
    expect(page.locator(".legend")).to_contain_text("B1")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Report").click()
    expect(opened.value.get_by_role("heading", level=1)).to_have_text("Batch B3")
    page.go_back()
    expect(names).to_have_count(2)
    expect(page.get_by_label("Tick B1")).to_be_checked()
    assert page.faults == []
