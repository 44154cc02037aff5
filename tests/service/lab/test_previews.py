"""The questions of a preview, and the profiles that keep their answers."""

from itertools import count

import pytest

from lab_plant import lab_plant, standing, upload
from support import Running, cli, refusal

# One batch in each of these years, from 5 to 20 June. The last has a twin, which ran beside it.
PERIODS = {f"B{year}": (f"{year}-06-05 00:00", f"{year}-06-20 00:00") for year in range(2001, 2021)}
YEARS = count(2001)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(lab_plant(tmp_path_factory.mktemp("previews"), PERIODS | {"twin": PERIODS["B2020"]}))
    yield running
    running.kill()


@pytest.fixture
def year(service):
    """The year of a batch that no other test uses. No profile is saved yet."""
    for profile in service.get("/profiles")["items"]:
        service.http.delete(f"/profiles/{profile['id']}", params={"reason": "next test"})
    return next(YEARS)


def preview(service, text, answers=(), **form):
    response = upload(service, text, list(answers), preview=True, **form)
    assert response.status_code == 200, response.text
    assert not [word for word in ("plant.toml", "--", "in a mapping") if word in response.text]
    return response.json()


def choice(asked, words):
    (answer,) = (each["answer"] for each in asked["choices"] if words in each["label"])
    return answer


def column(heading, analyte, unit=None, **more):
    return {"columns": {heading: {"analyte": analyte, "units": {"": unit} if unit else {}, **more}}}


def test_each_question_is_asked_once_and_the_next_file_needs_none(service, year, tmp_path):
    def sheet(day, more=""):
        return f'batch,time,Gluc,Lac [mmol/L]\nB{year},06/{day:02}/{year} 00:00,"1,250",10\n{more}'

    first, answers = sheet(7, f"B{year},06/08/{year} 00:00,2,20\n"), []
    for kind, words in (("decimal", "is a decimal mark"), ("dates", "month")):
        (asked,) = preview(service, first, answers)["questions"]
        assert asked["kind"] == kind
        answers.append(choice(asked, words))
    assert [each["kind"] for each in preview(service, first, answers)["questions"]] == ["analyte"]
    answers += [column("Gluc", "glucose"), column("Lac [mmol/L]", "lactate")]
    unit, molar_mass = preview(service, first, answers)["questions"]
    assert "molar mass" in molar_mass["text"]
    assert "no unit for Gluc" in refusal(upload(service, first, answers, save_profile="Bench"), 422)
    assert (standing(service, f"B{year}"), service.get("/profiles")["items"]) == ([], [])

    answers += [choice(unit, "Gluc in g/L"), column("Lac [mmol/L]", "lactate", molar_mass=90)]
    answers.append({"mapping": {"skip": [{"line": 3}], "batch": f"B{year}"}})
    assert upload(service, first, answers, save_profile="Bench").json()["profile"] == "Bench"
    assert standing(service, f"B{year}") == [("glucose", 48, 1.25), ("lactate", 48, 0.9)]
    assert service.get("/profiles")["items"][0]["answers"]["mapping"] == {}
    assert service.get("/audit", search="profile saved")["items"][0]["new"]["column Gluc"] == "glucose, in g/L"

    second = sheet(9, f"B{year},06/10/{year} 00:00,3,30\n")
    found = preview(service, second)
    assert (found["questions"], found["profile"], found["added"], found["unsaved"]) == ([], "Bench", 4, False)
    assert upload(service, second).json()["added"] == 4
    (tmp_path / "third.csv").write_text(sheet(11))
    assert "Stored 2 new results" in cli("upload", tmp_path / "third.csv", "--home", service.home).err
    assert ("lactate", 144, 0.9) in standing(service, f"B{year}")


def test_a_program_need_not_confirm_a_unit_and_is_told_which_was_taken(service, year):
    sheet = f"batch,time_h,titer\nB{year},1,2\n"
    assert [each["kind"] for each in preview(service, sheet)["questions"]] == ["unit"]
    assert "without a unit" in upload(service, sheet).json()["notes"][0]
    assert standing(service, f"B{year}") == [("titer", 1, 2)]


def test_a_corrected_unit_holds_only_for_the_unit_that_the_file_wrote(service, year):
    sheet = f"batch,time_h,test,value,unit\nB{year},{{}},IGG,2000,{{}}\n"
    answer = {"columns": {"IGG": {"analyte": "titer", "units": {"AU": "mg/L"}}}}
    upload(service, sheet.format(1, "AU"), [answer], save_profile="Long")
    upload(service, sheet.format(2, "ug/L"))
    assert standing(service, f"B{year}") == [("titer", 1, 2), ("titer", 2, 0.002)]


def test_the_date_order_is_learnt_but_never_outranks_a_file(service, year):
    sheet = f"batch,time,Gluc [g/L]\nB{year},{{}}/{year} 00:00,1\n"
    upload(service, sheet.format("15/06"), [column("Gluc [g/L]", "glucose")], save_profile="Bench")
    assert [preview(service, sheet.format(date))["results"][0]["time_h"] for date in ("07/06", "06/16")] == [48, 264]


def test_of_two_analysers_with_one_shape_neither_is_guessed(service, year, tmp_path):
    sheet = f"batch,time_h,IgG\nB{year},{{}},500\n"
    upload(service, sheet.format(1), [column("IgG", "titer", "mg/L")], save_profile="East")
    other = [column("IgG", "titer", "ug/L")]
    assert "already a profile" in refusal(
        upload(service, sheet.format(2), other, save_profile="east", use_profile=False), 409
    )
    upload(service, sheet.format(2), other, save_profile="West", use_profile=False)
    found = preview(service, sheet.format(3))
    assert (found["questions"][0]["kind"], found["profiles"]) == ("profile", ["East", "West"])
    assert "several profiles" in refusal(upload(service, sheet.format(3)), 409)
    (file := tmp_path / "lab.csv").write_text(sheet.format(3))
    assert "--profile" in cli("upload", file, "--home", service.home).err
    assert cli("upload", file, "--profile", "east", "--home", service.home).code == 0
    assert standing(service, f"B{year}") == [("titer", 1, 0.5), ("titer", 2, 0.0005), ("titer", 3, 0.5)]


def test_a_profile_is_corrected_and_removed(service, year):
    sheet = f"batch,time_h,IgG\nB{year},1,500\n"
    upload(service, sheet, [column("IgG", "titer", "g/L")], save_profile="HPLC")
    path = f"/profiles/{service.get('/profiles')['items'][0]['id']}"
    wrong = service.http.patch(path, json={"answers": column("IgG", "titer", "rpm"), "reason": "typo"})
    assert "cannot be converted" in refusal(wrong, 422)
    service.http.patch(path, json={"answers": column("IgG", "titer", "mg/L"), "reason": "wrong unit"})
    assert preview(service, sheet)["results"][0]["needs_reason"]
    assert upload(service, sheet, reason="wrong unit").json()["corrected"] == 1
    assert standing(service, f"B{year}") == [("titer", 1, 0.5)]
    service.http.delete(path, params={"reason": "retired"})
    assert preview(service, sheet)["questions"][0]["kind"] == "analyte"
    trail = service.get("/audit", search="profile HPLC")["items"]
    assert [each["reason"] for each in trail] == ["retired", "wrong unit", None]


def test_ids_alone_find_their_samples_and_a_logged_one_is_no_control(service, year):
    for name, age in (("Ab 1", 1), ("Control 2", 2)):
        service.post("/samples", {"id": name, "batch": f"B{year}", "time_h": age})
    sheet = "Sample,titer [g/L]\nAB1,1\ncontrol2,2\nQC 3,3\nmine,4\ntheirs,5\n"
    found = preview(service, sheet)
    mine, theirs = found["unplaced"]
    assert "as controls" in found["notes"][0]
    placed = {"samples": {mine["key"]: {"batch": f"B{year}", "time_h": 4}}}
    assert [each["sample"] for each in preview(service, sheet, [placed])["unplaced"]] == ["theirs"]
    assert "mine" not in [each["id"] for each in service.get("/samples")["items"]]
    stored = upload(service, sheet, [placed, {"samples": {theirs["key"]: {"skip": True}}}]).json()
    assert "left out as asked: 1 value of theirs" in stored["notes"]
    assert standing(service, f"B{year}") == [("titer", 1, 1), ("titer", 2, 2), ("titer", 4, 4)]
    again = upload(service, sheet, [choice(found["questions"][0], "Always skip")]).json()
    assert (again["unchanged"], again["added"]) == (3, 0)


def test_a_logged_sample_outranks_an_analyser_s_free_text(service, year):
    service.post("/samples", {"id": "free", "batch": f"B{year}", "time_h": 5})
    sheet = f"Analysis time,Sample ID,Vessel ID,Batch ID,titer [g/L]\n{year}-06-06 00:00,free,3L Bioreactor,run 5,1\n"
    assert upload(service, sheet).json()["added"] == 1
    unlogged = sheet.replace("free", "other").replace("run 5", f"B{year}")
    trusting = choice(preview(service, unlogged)["questions"][0], "measured as they are drawn")
    assert upload(service, unlogged, [trusting]).json()["added"] == 1
    assert standing(service, f"B{year}") == [("titer", 5, 1), ("titer", 24, 1)]


@pytest.mark.parametrize(("words", "batch"), [("log is right", "B2020"), ("file is right", "twin")])
def test_a_file_that_contradicts_the_log_is_asked_about(service, words, batch):
    age = len(words)
    service.post("/samples", {"id": words, "batch": "B2020", "time_h": age})
    sheet = f"Sample,batch,titer [g/L]\n{words},twin,1\n"
    assert "is logged in batch B2020" in refusal(upload(service, sheet), 422)
    (unplaced,) = preview(service, sheet)["unplaced"]
    assert upload(service, sheet, [choice(unplaced, words)]).json()["added"] == 1
    assert ("titer", age, 1) in standing(service, batch)
    assert [each["batch"] for each in service.get("/samples")["items"] if each["id"] == words] == [batch]


def test_a_time_alone_gives_the_batch_only_where_one_was_running(service, year):
    sheet = "time,biomass [g/L]\n{}-06-06 00:00,1\n"
    always = choice(preview(service, sheet.format(year))["questions"][0], "Always take")
    assert upload(service, sheet.format(year), [always], save_profile="Sheet").json()["added"] == 1
    assert standing(service, f"B{year}") == [("biomass", 24, 1)]
    (unplaced,) = preview(service, sheet.format(2020))["unplaced"]
    assert [each["label"] for each in unplaced["choices"]] == ["Batch B2020", "Batch twin"]


def test_a_reason_for_one_row_leaves_the_other_rows_as_people_left_them(service, year):
    sheet = f"batch,time_h,titer [g/L]\nB{year},1,1\nB{year},2,2\nB{year},3,{{}}\n"
    upload(service, sheet.format(3))
    first = service.get("/assays", batch=f"B{year}")["items"][0]
    service.post(f"/assays/{first['id']}/void", {"reason": "spilt"})
    service.post("/assays", {"batch": f"B{year}", "time_h": 2, "analyte": "titer", "value": 2.2, "reason": "typo"})
    lines = upload(service, sheet.format(3.3), reason="rerun").json()["results"]
    assert [each["remark"] for each in lines] == ["voided: spilt", "corrected: typo", None]
    assert standing(service, f"B{year}") == [("titer", 2, 2.2), ("titer", 3, 3.3)]


@pytest.mark.parametrize(("vessel", "heading", "cell"), [("R1", "time_h", "24"), ("R2", "time", "2024-06-06 00:00")])
def test_the_same_file_after_the_inoculation_is_corrected_adds_nothing(service, vessel, heading, cell):
    rows = [
        {"time": f"2024-06-0{5 + day}T00:00", "batch": f"in {vessel}", "time_h": 24 * day, "ph": 7} for day in range(3)
    ]
    service.post(f"/vessels/{vessel}/readings", {"rows": rows})
    sheet = f"batch,{heading},titer [g/L]\nin {vessel},{cell},1\n"
    assert upload(service, sheet).json()["added"] == 1
    moved = service.http.patch(f"/batches/in {vessel}", json={"start": "2024-06-05T03:00", "reason": "late"})
    assert moved.status_code == 200, moved.text
    assert upload(service, sheet).json()["unchanged"] == 1
    assert len(standing(service, f"in {vessel}")) == 1


def test_a_profile_follows_a_renamed_analyte_and_serves_an_import(tmp_path, serve):
    service = serve(home := lab_plant(tmp_path, {"A": PERIODS["B2001"]}))
    answers = [column("IgG", "titer", "mg/L"), {"mapping": {"columns": {"Point": "age [d]"}}}]
    upload(service, "sample,batch,Point,IgG\n0,A,1,500\n", answers, save_profile="HPLC")
    service.post("/samples", {"id": "1", "batch": "A", "time_h": 5})
    service.stop()
    assert cli("plant", "rename", "analyte", "titer", "product", "--home", home).code == 0
    (home / "plant.toml").write_text((home / "plant.toml").read_text().replace("titer", "product"))
    (tmp_path / "C.csv").write_text("batch,time_h,ph\nC,0,7\nC,90,7\n")
    (tmp_path / "lab.csv").write_text("sample,batch,Point,IgG\n1,C,2,700\n")
    imported = cli("import", "--online", tmp_path / "C.csv", "--assays", tmp_path / "lab.csv", "--home", home)
    assert "read with the profile HPLC" in imported.err
    assert standing(serve(home), "C") == [("product", 48, 0.7)]
