"""An analyst brings lab files in from the screen alone."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser import fill_in, watched_page
from lab_plant import lab_plant, standing
from support import Running, cli

EXPORTS = Path("/work/shared/exports")
real_exports = pytest.mark.skipif(not EXPORTS.exists(), reason="the instruments' own exports are not here")
PERIODS = {
    "made": ("2019-06-05 00:00", "2019-06-20 00:00"),
    "F4": ("2020-11-24 10:06", "2020-11-25 12:00"),
    "F5": ("2020-11-30 10:16", "2020-12-01 12:00"),
    "F6": ("2020-12-03 09:51", "2020-12-04 12:00"),
    "nova": ("2021-02-17 00:00", "2021-02-25 00:00"),
    "cedex2": ("2021-05-19 00:00", "2021-05-25 00:00"),
    "F1": ("2021-11-17 10:03", "2021-11-20 12:00"),
    "F3": ("2021-12-07 16:06", "2021-12-11 12:00"),
    "cells": ("2022-03-20 00:00", "2022-03-30 00:00"),
    "BATCH_123": ("2022-06-24 00:00", "2022-06-30 00:00"),
    "cedex1": ("2023-09-14 00:00", "2023-09-20 00:00"),
    "ysi": ("2025-05-19 00:00", "2025-05-25 00:00"),
    "cedex3": ("2026-02-15 00:00", "2026-05-20 00:00"),
}


class Analyst:
    """The steps that a person takes in the preview. Each waits for the preview that follows it."""

    def __init__(self, page, service):
        self.page, self.service, self.preview = page, service, page.locator(".preview")

    def log(self, batch, ages):
        for name, age in ages.items():
            self.service.post("/samples", {"id": name, "batch": batch, "time_h": age})

    def _then_preview(self, action):
        old = self.preview.get_by_role("status").element_handles()
        action()
        for status in old:
            status.wait_for_element_state("hidden")
        expect(self.preview.get_by_role("status")).to_be_visible()
        expect(self.preview).not_to_contain_text(re.compile(r"plant\.toml|--\w"))

    def choose(self, file):
        self._then_preview(lambda: self.page.get_by_label("File of results").set_input_files(file))

    def press(self, name):
        self._then_preview(self.page.get_by_role("button", name=name).first.click)

    def name_columns(self, analytes):
        for heading, analyte in analytes.items():
            field = self.page.get_by_label(f"Analyte of {heading}", exact=True).first
            self._then_preview(lambda field=field, analyte=analyte: field.select_option(analyte))

    def type(self, label, text):
        field = self.page.get_by_label(label, exact=True).first
        field.fill(text)
        self._then_preview(lambda: field.press("Enter"))

    def store(self, profile=None):
        expect(self.preview.locator(".question")).to_have_count(0)
        if profile:
            self.page.get_by_label("Name of the profile").fill(profile)
        self.page.get_by_role("button", name="Confirm and store").click()
        expect(self.preview).to_have_count(0)

    def store_unasked(self, file, profile):
        self.choose(file)
        expect(self.preview).to_contain_text(f"Read with the profile {profile}")
        self.store()


@pytest.fixture(scope="module")
def analyst(browser, tmp_path_factory):
    service = Running(lab_plant(tmp_path_factory.mktemp("preview"), PERIODS))
    try:
        page = watched_page(browser, service.url)
        page.goto(cli("user", "add", "an", "--role", "analyst", "--address", service.url, "--home", service.home).out)
        expect(page.get_by_label("New password")).to_be_focused()
        fill_in(page, "a long password", "a long password")
        page.get_by_role("link", name="Lab", exact=True).click()
        yield Analyst(page, service)
        assert page.faults == []
    finally:
        service.kill()


def test_questions_are_answered_and_the_profile_is_corrected_and_removed(analyst, tmp_path):
    page, dialog = analyst.page, analyst.page.get_by_role("dialog").last
    analyst.log("made", {"S 1": 1, "S2": 2, "S3": 3, "S5": 5})
    header = "Analysis time,Sample ID,<b>IgG</b>,Osm\n"
    rows = {"s1": "100", "S2": "2o0", "S3": "300", "S4": "400", "theirs": "9"}
    (file := tmp_path / "a.csv").write_text(
        header + "".join(f"06/07/2019 09:00,{n},{v},300\n" for n, v in rows.items())
    )
    analyst.choose(file)
    analyst.press("The month comes first")
    analyst.name_columns({"<b>IgG</b>": "titer"})
    analyst.type("Unit of <b>IgG</b>", "mg/L")
    analyst.press("Skip theirs")
    page.get_by_role("button", name="Place S4").click()
    dialog.get_by_label("Batch").select_option("made")
    dialog.get_by_label("Or its age").fill("4,5")
    analyst.press(re.compile("^Place$"))
    expect(page.get_by_role("button", name="Confirm and store")).to_have_count(0)
    analyst.press("Skip <b>IgG</b> in row 3")
    analyst.press("Skip row 4")
    expect(analyst.preview.get_by_role("status")).to_contain_text("2 new")
    analyst.press("Undo: Skip row 4")
    analyst.store("Bench")
    assert standing(analyst.service, "made") == [("titer", 1, 0.1), ("titer", 3, 0.3), ("titer", 4.5, 0.4)]

    page.get_by_role("button", name="Profiles of files").click()
    page.get_by_role("button", name="Correct Bench").click()
    dialog.get_by_label("Unit of").fill("ug/L")
    dialog.get_by_label("Reason").fill("new kit")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("<b>IgG</b> is titer in ug/L")
    dialog.get_by_role("button", name="Close").click()
    file.write_text(f"{header}06/08/2019 09:00,S5,500,300\n")
    analyst.store_unasked(file, "Bench")
    assert ("titer", 5, 0.0005) in standing(analyst.service, "made")

    page.get_by_role("button", name="Profiles of files").click()
    page.get_by_role("button", name="Remove Bench").click()
    dialog.get_by_label("Reason").fill("sold")
    dialog.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("button", name="Remove Bench")).to_have_count(0)
    dialog.get_by_role("button", name="Close").click()
    assert "Bench" not in [each["name"] for each in analyst.service.get("/profiles")["items"]]


@real_exports
def test_flex2(analyst):
    analyst.choose(EXPORTS / "flex2/SampleResults2022-06-28_142558.csv")
    analyst.name_columns({"Gluc": "glucose", "Lac": "lactate"})
    analyst.press("Confirm Gluc in g/L, Lac in g/L")
    analyst.press("Batch BATCH_123 at this time")
    analyst.store("FLEX2")
    assert standing(analyst.service, "BATCH_123") == [("glucose", 14.58, 2.65), ("lactate", 14.58, 0.18)]
    analyst.log("nova", {f"sample000{number}": number for number in range(1, 7)})
    analyst.store_unasked(EXPORTS / "flex2/SampleResultsDEVICE1232021-02-18_104838.csv", "FLEX2")
    found = standing(analyst.service, "nova")
    assert (len(found), found[:2]) == (12, [("glucose", 1, 0.78), ("glucose", 2, 0.79)])


@real_exports
def test_cedex(analyst):
    analyst.log("cedex2", {"PPDTEST1": 1, "PPDTEST2": 2})
    analyst.choose(EXPORTS / "cedex-bio/roche_cedex_bioht_example02.txt")
    analyst.name_columns({"GLN2B": "glutamine", "LAC2B": "lactate"})
    analyst.press("Always skip unlogged samples")
    analyst.store("Cedex")
    expected = [("glutamine", 1, 2.45), ("glutamine", 2, 2.4), ("lactate", 1, 0.02), ("lactate", 2, 0)]
    assert standing(analyst.service, "cedex2") == expected
    analyst.log("cedex1", {"SMPL1": 1, "SMPL4": 4})
    analyst.store_unasked(EXPORTS / "cedex-bio/roche_cedex_bioht_example01.txt", "Cedex")
    expected = [("glutamine", 1, 2.45), ("glutamine", 4, 2.07), ("lactate", 1, 0.02), ("lactate", 4, 1.89)]
    assert standing(analyst.service, "cedex1") == expected

    # This file has none of the tests that the profile knows.
    analyst.log("cedex3", {"11AMB26001NBR04": 1, "10AMB26002BR01": 2})
    analyst.choose(EXPORTS / "cedex-bio/roche_cedex_bioht_v7_dilution_and_replicates.txt")
    analyst.name_columns({"IGGHD": "titer", "GLC3D": "glucose"})
    analyst.type("Molar mass of GLC3D", "180,16")
    expect(analyst.preview.get_by_text("replicates differ")).to_have_count(2)
    analyst.store()
    found = standing(analyst.service, "cedex3")
    assert [each[:2] for each in found] == [("glucose", 1), ("titer", 1), ("titer", 2)]
    assert found[0][2] == pytest.approx(15.3 * 0.18016, abs=1e-4)


@real_exports
def test_vi_cell(analyst):
    analyst.log("cells", {f"CLB{number:03}": number for number in (1, 2, 3, 5, 6, 7, 8, 9, 10, 11)})
    analyst.choose(EXPORTS / "vi-cell/Beckman_Vi-Cell-BLU_example01.csv")
    analyst.name_columns({"Viable (x10^6) cells/mL": "vcd"})
    analyst.store("Vi-CELL")
    found = standing(analyst.service, "cells")
    assert (len(found), found[0], found[-1]) == (10, ("vcd", 1, 0.75), ("vcd", 11, 2.51))
    analyst.store_unasked(EXPORTS / "vi-cell/Beckman_Vi-Cell-BLU_example01_utf16.csv", "Vi-CELL")
    assert standing(analyst.service, "cells") == found


@real_exports
def test_ysi(analyst):
    analyst.log("ysi", {"P96_B01": 1, "P96_B02": 2})
    analyst.choose(EXPORTS / "ysi/test_YSI.csv")
    analyst.type("Molar mass of Glucose", "180.16")
    analyst.press("Always skip unlogged samples")
    analyst.store("YSI")
    means = [(5.9717 + 5.8576 + 5.7141) / 3, (5.8633 + 5.7833 + 5.7512) / 3]
    expected = [("glucose", age, round(mean * 0.18016, 4)) for age, mean in enumerate(means, 1)]
    assert standing(analyst.service, "ysi") == expected
    analyst.store_unasked(EXPORTS / "ysi/test_YSI.csv", "YSI")
    assert standing(analyst.service, "ysi") == expected


@real_exports
def test_lab_sheets_that_name_no_batch(analyst):
    analyst.choose(EXPORTS / "yeast/F4/offline.csv")
    analyst.name_columns({"cX": "biomass"})
    analyst.press("Confirm cX in g/L")
    analyst.press("Always take the batch that was running")
    analyst.store("Yeast")
    for batch in ("F5", "F6"):
        analyst.store_unasked(EXPORTS / f"yeast/{batch}/offline.csv", "Yeast")
    analyst.choose(EXPORTS / "bacillus/F1/offline.csv")
    analyst.press("Always take the batch that was running")
    analyst.store("Bacillus")
    analyst.store_unasked(EXPORTS / "bacillus/F3/offline.csv", "Bacillus")
    first = {batch: standing(analyst.service, batch)[0] for batch in ("F4", "F5", "F6", "F1", "F3")}
    assert first == {
        "F4": ("biomass", 0.17, 1.85),
        "F5": ("biomass", 0.13, 1.4),
        "F6": ("biomass", 0.17, 1.45),
        "F1": ("glucose", 0.05, 27.56),
        "F3": ("glucose", 0.05, 27.3691),
    }
