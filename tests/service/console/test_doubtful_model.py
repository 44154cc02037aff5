"""A model of two batches, with a condition: its warnings and forecasts in the commands, the routes and the console."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from pushing import trusted_plant
from softassay_models import modelfile
from softassay_models.training import train
from support import ANALYTES, INPUTS, Running, cli, pensim_batches, pushed_rows

WARNING = "trained on only 2 batches"


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    past = [
        replace(batch, assays=batch.assays[:, :1], conditions={"strain": strain})
        for batch, strain in zip(pensim_batches(2), ("K1", "K2"), strict=True)
    ]
    path = tmp_path_factory.mktemp("model") / "young"
    path.write_bytes(modelfile.dumps(train(past, INPUTS, ANALYTES[:1], "kta-lssvr")))
    return path


@pytest.fixture(scope="module")
def service(tmp_path_factory, model_file):
    running = Running(trusted_plant(tmp_path_factory.mktemp("doubtful") / "home"))
    running.deployed = running.deploy(modelfile.loads(model_file.read_bytes()), "R1", "young")
    running.rows = pushed_rows(pensim_batches(1, seed=9)[0], name="B")
    running.post("/vessels/R1/readings", {"rows": running.rows[:50]})
    running.post("/batches/B/conditions", {"conditions": {"strain": "K2"}})
    running.post("/vessels/R1/readings", {"rows": running.rows[50:150]})
    yield running
    running.kill()


def test_the_model_commands_warn(tmp_path, model_file):
    home = "--home", trusted_plant(tmp_path / "home")
    added = cli("model", "add", model_file, *home)
    assert "Conditions: strain (K1, K2)" in added.err and WARNING in added.err
    for command in (("deploy", "young", "--vessel", "R1", "--shadow"), ("promote", "young"), ("list",), ("status",)):
        ran = cli("model", *command, *home)
        assert ran.code == 0 and f"warning: young version 1: The model was {WARNING}" in ran.err


def test_the_routes_warn(service):
    promoted = service.http.patch(f"/sensors/{service.deployed['id']}", json={"mode": "live"}).json()
    for answer in (service.deployed, promoted, service.get("/sensors")["items"][0], service.get("/models")["items"][0]):
        assert WARNING in answer["warnings"][0]


def test_the_route_and_the_command_give_the_same_forecast_and_explanation(service, model_file, tmp_path):
    ahead = service.get("/batches/B/forecast", analyte="penicillin")["forecast"]
    for part in ("frames", "conditions"):
        (tmp_path / f"{part}.csv").write_bytes(service.csv(f"/batches/B/{part}"))
    given = model_file, "--online", tmp_path / "frames.csv", "--conditions", tmp_path / "conditions.csv"
    printed = cli("forecast", *given).table
    for column in ("time_h", "value", "lower", "upper"):
        assert printed[column].to_list() == pytest.approx(ahead[column])
    assert (printed["quality"][-1], printed["reason"][-1]) == (ahead["quality"], ahead["reason"])
    assert (ahead["quality"], ahead["uncertain_from_h"]) == ("uncertain", ahead["time_h"][0])
    assert "only two training batches" in ahead["reason"]
    explained = dict(cli("explain", *given).table.select("tag", "contribution").rows())
    assert service.get("/batches/B/explanation", analyte="penicillin")["contributions"] == pytest.approx(explained)


def test_the_console_warns_on_the_card_at_deployment_and_on_the_batch_page(browser, service):
    service.post("/sensors", {"model": "young", "vessel": "R2", "mode": "shadow"})
    page = watched_page(browser, service.url)
    page.goto(
        cli("user", "add", "e", "--role", "engineer", "--address", service.url, "--home", service.home).out.strip()
    )
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("link", name="B", exact=True).click()
    expect(page.locator("aside")).to_contain_text(WARNING)
    expect(page.locator("aside")).to_contain_text("only two training batches have assays")
    expect(page.locator(".legendtext", has_text="Forecast, uncertain")).to_be_visible()
    page.goto(f"{service.url}/#/models")
    expect(page.locator("section", has_text="Versions")).to_contain_text(WARNING)
    page.get_by_label("Vessel", exact=True).select_option("R2")
    for action, text in (("Report on", "Conditions: strain (K1, K2)"), ("Deploy", "Vessels"), ("Promote", "Reason")):
        page.get_by_role("button", name=f"{action} young version 1").click()
        expect(page.get_by_role("dialog")).to_contain_text(WARNING)
        expect(page.get_by_role("dialog")).to_contain_text(text)
        page.keyboard.press("Escape")
    assert page.faults == []


def test_the_forecast_is_bad_when_the_estimate_is(service, serve):
    blind = [
        {key: row[key] for key in ("time", "batch", "time_h")} | dict.fromkeys(each.name for each in INPUTS)
        for row in service.rows[150:170]
    ]
    service.post("/vessels/R1/readings", {"rows": blind})
    last = service.get("/batches/B/estimates")["items"][-1]
    answer = service.get("/batches/B/forecast", analyte="penicillin", target=1)
    assert (answer["forecast"]["quality"], answer["forecast"]["reason"]) == ("bad", last["reason"])
    assert answer["forecast"]["value"] == [] and answer["target"]["expected_h"] is None
    assert service.get("/batches/B/forecast", analyte="penicillin", time_h=168)["forecast"]["quality"] == "bad"

    # After a restart no reading has arrived, which the stored estimates do not show.
    service.stop()
    restarted = serve(service.home)
    now, earlier = (restarted.get("/batches/B/forecast", analyte="penicillin", **age) for age in ({}, {"time_h": 100}))
    assert (now["forecast"]["quality"], now["forecast"]["reason"]) == (
        "bad",
        restarted.get("/vessels/R1")["estimates"][0]["reason"],
    )
    assert earlier["forecast"]["quality"] == "uncertain"
