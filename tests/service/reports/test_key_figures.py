"""The rules of the key figures, against batches that are worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from softassay.preparation.analyte_roles import analytes_in_role
from softassay.preparation.conditions import clean_conditions
from softassay.reports.figures.course import MAX_POINTS, BalanceTags, Course
from softassay.reports.figures.facts import Added, AnalyteFacts, BatchFacts, Measurement
from softassay.reports.figures.key_figures import key_figures
from softassay.reports.not_good import sum_up
from softassay.store.frames import LayoutTag

AGES = np.arange(101.0)
FEED = ("feed", "mL/h", "rate", 50)
FED = {"initial_glucose": 20, "feed_glucose": 500, "start_volume": 10}


def course(*tags, ages=AGES, roles=None):
    values = np.column_stack([np.broadcast_to(tag[3], ages.shape) for tag in tags]).astype(float)
    return Course().extended(ages, values, BalanceTags.of([LayoutTag(*tag[:3]) for tag in tags], roles or {}))


def analyte(name, assays, unit="g/L", **more):
    return AnalyteFacts(name, unit, assays=[Measurement(*each) for each in assays], **more)


def figures(*tags, conditions=FED, product=None, biomass=None, substrate=None, **more):
    analytes = {
        "product": [product or analyte("titer", [(0, 1), (50, 10), (100, 30)])],
        "biomass": [biomass or analyte("dcw", [(25, 5), (50, 12), (75, 15), (100, 14)])],
        "substrate": [substrate or analyte("glucose", [(50, 4), (100, 2)])],
    }
    own = course(*tags or [("temp", "degC", "level", 30)])
    return key_figures(replace(BatchFacts(100, False, analytes, clean_conditions(conditions), course=own), **more))


def test_a_plain_batch_needs_no_volume():
    found = figures(conditions={"initial_glucose": "100000 mg/L"})
    assert [(each.value, each.unit, each.basis, each.time_h) for each in found.values()] == [
        (30, "g/L", "assay", 100),
        (15, "g/L", "assay", 75),
        (pytest.approx(29 / 100), "g/L/h", "assay", 100),
        (pytest.approx(29 / 98), "g/g", "assay", 100),
    ]


@pytest.mark.parametrize(
    ("tags", "conditions"),
    [
        ([FEED], FED),
        ([("feed_total", "L", "total", 7 + 0.05 * AGES)], FED),
        ([FEED, ("volume", "mL", "level", 10_000 + 50 * AGES)], FED | {"start_volume": None}),
        ([FEED, ("feed_pump", "%", "level", 40), ("glucose", "g/L", "level", 3)], FED),
    ],
)
def test_a_fed_batch_allows_for_its_feed_and_volume(tags, conditions):
    found = figures(*tags, conditions=conditions)
    made, consumed = 30 * 15 - 1 * 10, 20 * 10 + 5 * 500 - 2 * 15
    assert found["yield"].value == pytest.approx(made / consumed)
    assert found["productivity"].value == pytest.approx(made / 15 / 100)


def test_a_bolus_and_a_withdrawal_count_and_a_feed_after_the_last_sample_does_not():
    bolus = {"glucose": (400_000, "mg/L")}
    additions = [Added(20, 2, 10, bolus), Added(50, -3, None, {}), Added(100, 1, None, bolus)]
    found = figures(conditions={"initial_glucose": 20, "feed_glucose": 400}, additions=additions)
    made, consumed = 30 * 9 + 3 * 10 - 1 * 10, 20 * 10 + 2 * 400 - 3 * 4 - 2 * 9
    assert found["yield"].value == pytest.approx(made / consumed)
    assert found["productivity"].value == pytest.approx(made / 9 / 100)


@pytest.mark.parametrize(
    ("tags", "changes", "reason"),
    [
        ([FEED], {"conditions": FED | {"feed_glucose": None}}, "enter the condition feed_glucose"),
        ([FEED], {"conditions": FED | {"start_volume": None}}, "enter the condition start_volume"),
        ([FEED], {"conditions": FED | {"initial_glucose": None}}, "enter the condition initial_glucose"),
        ([FEED], {"gaps": [(10, 20)]}, "feed has no value for 10.0 h"),
        ([("feed", "L/h", "rate", np.where(AGES > 90, np.nan, 0.05))], {}, "feed has no value for 10.0 h"),
        ([("feed", "%", "level", 40)], {}, "neither a flow nor a totaliser"),
        ([FEED, ("feed2", "L/h", "rate", 0.01)], {}, "several tags may be the feed"),
        ([FEED, ("volume", "L", "level", 10)], {}, "5 L left the vessel"),
        ([("feed", "L/h", "rate", 1)], {}, "far more was fed"),
        ([], {}, "no tag or addition shows it"),
        ([], {"course": Course()}, "no readings"),
        ([("volume", "L", "level", 10 + 0.05 * AGES)], {"conditions": {"initial_glucose": 20}}, "rose by 5 L"),
        (
            [],
            {"conditions": {}, "substrate": analyte("glucose", [(0, 20), (40, 1), (60, 15), (100, 2)])},
            "glucose rose by 60.0 h",
        ),
        ([FEED], {"substrate": analyte("glucose", [(50, 4)])}, "no value of glucose near 100.0 h"),
    ],
)
def test_a_yield_that_would_be_wrong_is_absent_with_its_reason(tags, changes, reason):
    found = figures(*tags, **changes)
    assert found["yield"].value is None and reason in found["yield"].note
    assert found["final_titer"].value == 30


def test_productivity_needs_the_volume_only_if_the_start_matters():
    assert figures(FEED, conditions={})["productivity"].value is None
    from_nothing = analyte("titer", [(100, 30)])
    assert figures(FEED, conditions={}, product=from_nothing)["productivity"].value == pytest.approx(0.3)


def test_an_estimate_stands_in_only_where_the_assays_do_not_reach():
    last, highest = Measurement(100, 33, "uncertain estimate"), Measurement(60, 40, "estimate")

    def found(*assays, **more):
        own = analyte("x", assays, **more)
        both = figures(product=own, biomass=own)
        return [(both[name].value, both[name].basis) for name in ("final_titer", "peak_biomass")]

    estimates = {"last_estimate": last, "highest_estimate": highest}
    assert found((30, 9), (60, 35), (90, 31), (96, 30), **estimates) == [(30, "assay"), (35, "assay")]
    assert found((30, 9), **estimates) == [(33, "uncertain estimate"), (40, "estimate")]
    assert found((30, 9)) == found((100, 50, "assay", ">")) == [(None, None)] * 2
    assert figures(product=analyte("x", [(30, 9)]), running=True)["final_titer"].time_h == 30


def test_a_yield_has_the_unit_that_its_analytes_give():
    glucose = analyte("glucose", [(0, 100), (100, 0.5, "assay", "<")], "mmol/L", molar_mass=180)
    for unit, expected in (("mg/L", (pytest.approx(0.09 / 18), "g/g")), ("U/mL", (pytest.approx(90_000 / 18), "U/g"))):
        found = figures(conditions={}, product=analyte("titer", [(100, 90)], unit), substrate=glucose)["yield"]
        assert (found.value, found.unit) == expected


def test_roles_are_guessed_by_name_unless_they_are_stated():
    names = dict.fromkeys(["OD600", "Viability", "VCD", "Gluc", "Lac", "mAb", "mAb titer", "biomass_rate", "lysine"])
    assert analytes_in_role("product", names) == ["mAb titer", "mAb"]
    assert analytes_in_role("biomass", names) == ["VCD", "OD600"]
    assert analytes_in_role("substrate", names) == ["Gluc"]
    assert analytes_in_role("product", names | {"lysine": "product"}) == ["lysine"]
    assert analytes_in_role("biomass", names | {"VCD": "other"}) == ["OD600"]
    yeast = figures(conditions={"initial_dcw": 1}, analytes={"biomass": [analyte("dcw", [(100, 21)])]})
    assert yeast["final_titer"].value is None and yeast["productivity"].value == pytest.approx(0.2)


def test_a_course_counts_every_pulse_in_few_points_however_it_is_paged():
    ages = np.arange(20_001) / 50
    values = np.column_stack([np.arange(len(ages)) % 100 == 1, 10 + ages]).astype(float)
    tags = BalanceTags.of([LayoutTag("pump", "L/h", "rate"), LayoutTag("volume", "L", "level")], {"pump": "feed"})
    whole, paged = Course().extended(ages, values, tags), Course()
    for rows in np.array_split(np.arange(len(ages)), 37):
        paged = paged.extended(ages[rows], values[rows], tags)
    assert len(paged.points) <= MAX_POINTS + 1 and whole.fed_by(400) == pytest.approx(200 / 50)
    np.testing.assert_allclose(paged.points, whole.points)


def test_time_not_good_is_summed_by_cause_and_leaves_out_gaps():
    ages = np.array([0.0, 1, 2, 3, 10, 11, 12, 13])
    rows = [(age, 1, f"pump2 {age} L/h, usually 4 to 8, since 1.0 h") for age in (1, 2, 3, 11)]
    rows += [(12, 2, "pump1 9 L/h, usually 4 to 8; no pH")]
    found = sum_up(ages, [(3, 10)], [(name, *row) for name in ("a", "b") for row in rows])
    assert found.hours == {"a": {1: 3, 2: 1}, "b": {1: 3, 2: 1}}
    assert [(each.analytes, each.reason[:7], each.hours, each.stretches, each.to_h) for each in found.causes] == [
        (("a", "b"), "pump2 1", 3, 2, 12),
        (("a", "b"), "pump1 9", 1, 1, 13),
        (("a", "b"), "no pH", 1, 1, 13),
    ]
