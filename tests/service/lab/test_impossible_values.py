"""Assays and additions that cannot be true are refused at entry, and a very large addition is asked about."""

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from changed_plants import ChangedPlant
from softassay.common.errors import UserError
from softassay.config.analytes import Analyte
from softassay.config.loading import load_plant
from softassay.preparation.possible_values import check_added_concentration, possible_result
from support import Running, cli, pensim_batches, push_plant, pushed_rows, refusal


@pytest.mark.parametrize(
    ("settings", "possible", "impossible"),
    [
        ({"unit": "g/L"}, [0, 451, 1000], [-0.5, 1001, 9999]),
        ({"unit": "mg/L"}, [9999], [-5, 1.1e6]),
        ({"unit": "mmol/L"}, [9999], [-1, 60_000]),
        ({"unit": "mmol/L", "molar_mass": 180.16}, [5000], [6000]),
        ({"unit": "%"}, [0, 100], [-3, 100.5]),
        ({"unit": "g/g"}, [1.4], [-1]),
        ({"unit": "pH"}, [7], [72]),
        ({"unit": "1e6 cells/mL"}, [250], [-1, 2e7]),
        ({"unit": "U/L"}, [7000], [-1]),
        ({"unit": "a unit of our own"}, [1e9], [-1]),
        ({"unit": "mV"}, [-250], []),
        ({"unit": "degC"}, [-20], []),
        ({"unit": "mmol/L", "range": (-30, 30)}, [-12], [-31, 31]),
        ({"unit": "%", "range": (0, 500)}, [180], [501]),
    ],
    ids=str,
)
def test_the_unit_says_what_is_possible(settings, possible, impossible):
    analyte = Analyte(**settings)
    assert [possible_result("x", analyte, value, 0) for value in possible] == possible
    for value in impossible:
        with pytest.raises(UserError, match="is impossible"):
            possible_result("x", analyte, value, 0)


def test_a_feed_may_hold_more_than_any_broth():
    glycerol = Analyte(unit="g/L", range=(0, 80))
    check_added_concentration("glycerol", glycerol, 1261)
    with pytest.raises(UserError, match="no liquid can hold more than 2000 g/L"):
        check_added_concentration("glycerol", glycerol, 500_000)


def test_a_range_that_falls_is_refused(tmp_path):
    (tmp_path / "plant.toml").write_text('analytes.x = { unit = "g/L", range = [5, 1] }')
    with pytest.raises(UserError, match=r"analytes\.x: range must be"):
        load_plant(tmp_path / "plant.toml")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(push_plant(tmp_path_factory.mktemp("impossible") / "home"))
    running.post("/vessels/R1/readings", {"rows": pushed_rows(pensim_batches(1)[0], slice(50), "B")})
    yield running
    running.kill()


def upload(service, route, text):
    return service.http.post(route, files={"file": ("lab.csv", text)})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"value": -2}, "cannot be negative"),
        ({"value": -9999, "unit": "ug/L"}, "code for no value"),
        ({"value": 1e30}, "code for no value"),
        ({"value": 3, "unit": "kg/L"}, "more than 1000 g/L"),
    ],
)
def test_an_impossible_result_is_refused_and_not_stored(service, given, cause):
    assay = {"batch": "B", "time_h": 1, "analyte": "penicillin", **given}
    assert cause in refusal(service.http.post("/assays", json=assay), 422)
    assert not [each for each in service.get("/assays")["items"] if each["analyte"] == "penicillin"]


def test_a_file_names_impossible_lines_and_its_noise_is_stored_as_zero(service):
    noisy = "batch,time_h,glucose\nB,2,-0.4\nB,3,30\nB,4,-0.02\nB,4,0\n"
    refused = refusal(upload(service, "/assays/uploads", f"{noisy}B,5,-9999\nB,6,-3\nB,7,5\nB,7,5000\n"), 422)
    assert [line.split(":")[0] for line in refused.splitlines()] == ["line 6", "line 7", "line 8", "nothing was stored"]
    stored = upload(service, "/assays/uploads", noisy).json()
    assert [(each["value"], each["status"]) for each in stored["results"]] == [
        (0, "valid"),
        (30, "valid"),
        (0, "valid"),
    ]
    assert any("below zero: 2 values" in note for note in stored["notes"])
    assert upload(service, "/assays/uploads", noisy).json()["unchanged"] == 3
    assert "-0.4 g/L" in [(each["new"] or {}).get("reported") for each in service.get("/audit")["items"]]
    assert service.post("/assays", {"batch": "B", "time_h": 8, "analyte": "glucose", "value": -0.5})["value"] == 0


def test_an_import_stops_at_an_impossible_result_but_not_at_noise(tmp_path):
    plant, online, assays = ChangedPlant(tmp_path / "home", None), tmp_path / "online.csv", tmp_path / "assays.csv"
    online.write_text("batch,time_h,temp\nB,0,30\nB,1,31\nB,2,30\n")
    assays.write_text("batch,time_h,glucose\nB,0,9\nB,1,-9999\nB,2,-0.03\n")
    assert "line 3: glucose is given as -9999" in plant.command("import", "--online", online, "--assays", assays).err
    assays.write_text(assays.read_text().replace("-9999", ""))
    assert "Imported 1 batches" in plant.command("import", "--online", online, "--assays", assays).err
    assert [pair.value for pair in plant.pairs()] == [9, 0]


def test_an_addition_larger_than_the_broth_needs_a_confirmation(service):
    route, large = "/batches/B/additions", {"time_h": 10, "volume": 500, "broth_volume": 100}
    assert "larger than the broth of 100 L" in refusal(service.http.post(route, json=large), 422)
    large["confirm_volume"] = True
    for value, cause in ((-9999, "code for no value"), (-1, "negative"), (500_000, "no liquid")):
        assert cause in refusal(service.http.post(route, json=large | {"concentrations": {"glucose": value}}), 422)
    assert 10 not in [each["time_h"] for each in service.get(route)["items"]]
    assert 10 in [each["time_h"] for each in service.post(route, large)["items"]]

    sheet = "batch,time_h,volume,broth_volume,confirm_volume\nB,20,1,100,\nB,21,200,,"
    refused = refusal(upload(service, "/additions/uploads", sheet), 422)
    assert refused.startswith("line 3: the addition of 200 L") and "put 1 on this line" in refused
    assert upload(service, "/additions/uploads", f"{sheet}1").json()["added"] == 2


def test_the_console_asks_again_whenever_the_volumes_change(service, browser):
    page = watched_page(browser, service.url)
    page.goto(
        cli("user", "add", "op", "--role", "engineer", "--address", service.url, "--home", service.home).out.strip()
    )
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    expect(page.get_by_role("article", name="R1")).to_be_visible()
    page.goto(f"{service.url}/#/batch/B")
    page.get_by_role("button", name="Enter an addition").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Volume (L)", exact=True)).to_be_focused()
    fill_in(page, "50", "2", "30")
    dialog.get_by_label("Yes, 50 L were added to 2 L of broth").check()
    dialog.get_by_label("Volume (L)", exact=True).fill("5")
    expect(dialog.get_by_role("checkbox")).to_have_count(0)
    dialog.get_by_role("button", name="Add").click()
    dialog.get_by_label("Yes, 5 L were added to 2 L of broth").check()
    dialog.get_by_role("button", name="Add").click()
    expect(dialog).to_have_count(0)
    assert [each["volume"] for each in service.get("/batches/B/additions")["items"] if each["time_h"] == 30] == [5]
