"""Lab files into a running service."""

import fastexcel
import pytest

from support import Running, pensim_batches, push_plant, pushed_rows, refusal

ANALYSER = "Analysis date/time,Sample ID,Batch ID,Gluc [mmol/L],Osm\n"

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend, model):
    home = push_plant(tmp_path_factory.mktemp("uploads") / "home")
    toml = (home / "plant.toml").read_text()
    (home / "plant.toml").write_text(
        toml.replace("glucose = {", 'glucose = { aliases = ["Gluc"], molar_mass = 180.16,')
    )
    running = Running(home)
    running.deploy(model, "R1")
    running.post("/vessels/R1/readings", {"rows": pushed_rows(pensim_batches(1)[0], slice(100), "=B1")})
    yield running
    running.kill()


def upload(service, text, preview=False, **form):
    return service.http.post(
        "/assays/uploads", files={"file": ("lab.csv", text)}, data=form, params={"preview": preview}
    )


def stored(service, time_h):
    return [each for each in service.get("/assays")["items"] if each["time_h"] == time_h]


def test_a_preview_shows_each_row_s_batch_and_errors_and_stores_nothing(service):
    sheet = "Vessel;Time;Biomass (mg/L)\nR1;01.03.2024 11:00;1500,5\nR1;01.03.2024 12:00;viel\nR2;01.03.2024 13:00;3\n"
    good, typo, lost = upload(service, sheet, preview=True).json()["results"]
    assert (good["batch"], good["time_h"], good["value"], good["outcome"]) == (
        "=B1",
        10,
        pytest.approx(1.5005),
        "added",
    )
    assert (typo["line"], typo["column"], "not a number" in typo["error"]) == (3, "Biomass", True)
    assert "no batch was running in R2" in lost["error"]
    assert upload(service, sheet).status_code == 422
    assert stored(service, 10) == []


def test_an_analyser_s_rows_are_placed_by_a_logged_sample_or_their_id(service):
    sheet = ANALYSER + "2024-03-04 09:00,S-17,run 5,10,300\n2024-03-04 09:05,QC1,run 5,25,300\n"
    assert "sample_pattern" in upload(service, sheet, preview=True).json()["results"][0]["error"]
    service.post("/samples", {"id": "S-17", "vessel": "R1", "time": "2024-03-01T21:00"})
    receipt = upload(service, sheet).json()
    assert receipt["added"] == 1
    assert [note for note in receipt["notes"] if "controls" in note or "Osm" in note] == receipt["notes"]
    (assay,) = stored(service, 20)
    assert assay["value"] == pytest.approx(1.8016)
    assert service.http.get(f"/assays/uploads/{assay['upload_id']}").text == sheet
    mapping = r"sample_pattern = '(?P<batch>.+) d(?P<day>\d+)'"
    assert upload(service, ANALYSER + "2024-03-04 09:00,=B1 d2,run 5,5,300\n", mapping=mapping).json()["added"] == 1
    assert stored(service, 48)[0]["value"] == pytest.approx(0.9008)


def test_replicates_are_kept_and_averaged_or_held_for_a_choice(service):
    sheet = "batch,time_h,biomass\n=B1,30,2.0\n=B1,30,2.1\n=B1,40,3\n=B1,40,6\n=B1,50,< 0.10\n"
    assert upload(service, sheet).json()["added"] == 3
    (agreed,), (discordant,), (bound,) = (stored(service, age) for age in (30, 40, 50))
    assert (agreed["value"], agreed["replicates"]) == (pytest.approx(2.05), [[2, None], [2.1, None]])
    assert (discordant["status"], bound["bound"], bound["value"]) == ("undecided", "<", 0.1)
    service.post("/assays", {"batch": "=B1", "time_h": 40, "analyte": "biomass", "value": 6})
    assert upload(service, sheet).json()["unchanged"] == 3
    assert [each["status"] for each in stored(service, 40)] == ["replaced", "valid"]
    compared = {each["time_h"]: each for each in service.get("/batches/=B1/comparison")["items"]}
    assert compared[50]["error"] is None


@pytest.mark.parametrize(("what", "rows"), [("frames", 99), ("estimates", 297), ("comparison", 1)])
def test_workbooks_keep_text_as_text(service, what, rows):
    service.post("/assays", {"batch": "=B1", "time_h": 70, "analyte": "penicillin", "value": 0.3})
    paging = {} if what == "comparison" else {"limit": 50}
    content = service.http.get(f"/batches/=B1/{what}", params={"format": "xlsx"} | paging).content
    table = fastexcel.read_excel(content).load_sheet(0).to_polars()
    assert len(table) >= rows
    assert set(table["batch"]) == {"=B1"}


def test_a_file_can_correct_a_stored_result_and_then_its_own(service):
    assert upload(service, "batch,time_h,penicillin\n=B1,91,1\n").json()["added"] == 1
    twice = "batch,time_h,penicillin\n=B1,91,2\n=B1,91.0001,3\n"
    assert "give a reason" in refusal(upload(service, twice), 422)
    assert upload(service, twice, reason="diluted").json()["corrected"] == 2
    chain = [each for each in service.get("/assays")["items"] if round(each["time_h"]) == 91]
    assert [(each["value"], each["status"]) for each in chain] == [(1, "replaced"), (2, "replaced"), (3, "valid")]
    assert [each["replaces_id"] for each in chain] == [None, chain[0]["id"], chain[1]["id"]]
    trail = service.get("/audit", search="assay corrected")["items"][:2]
    assert [(each["old"]["value"], each["new"]["value"]) for each in trail] == [("2 g/L", "3 g/L"), ("1 g/L", "2 g/L")]


def test_too_many_results_are_refused(service):
    many = "batch,time_h,biomass,glucose,penicillin\n" + "".join(f"=B1,{row / 200},1,2,3\n" for row in range(17_000))
    assert "more than 50000 results" in refusal(upload(service, many), 422)
