import math
from typing import get_args

import pytest

from softassay.common.errors import UserError
from softassay.config.mapping import TagRole
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import ConditionRecord, clean_condition, clean_conditions
from softassay_models.data.card import ROLES, Variable
from softassay_models.data.conditions import Condition

ANALYTES = {"Glucose": "mmol/L"}


@pytest.mark.parametrize(
    ("heading", "value", "expected"),
    [
        (" Initial  Glucose ", 10, ("initial_glucose", 10, "mmol/L")),
        ("initial-glucose [g/L]", "1e1", ("initial_glucose", 10, "g/L")),
        ("StartVolume (L)", "500 mL", ("start_volume", 500, "mL")),
        ("iptg", "0.5mM", ("iptg", 0.5, "mM")),
        ("initial_redox [mV]", -200, ("initial_redox", -200, "mV")),
        ("feed_strategy", " fast  ramp ", ("feed_strategy", "fast ramp", None)),
        ("strain", "5A", ("strain", "5A", None)),
        ("Group", 3, ("group", "3", None)),
    ],
)
def test_a_condition_gets_its_standard_form(heading, value, expected):
    assert clean_condition(heading, value, analytes=ANALYTES) == ConditionRecord(*expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"iptg": math.nan}, "cannot be nan"),
        ({"iptg": "-inf"}, "cannot be -inf"),
        ({"iptg": "1e999"}, "cannot be inf"),
        ({"iptg": -9999}, "cannot be -9999"),
        ({"iptg [mM]": -1}, "negative"),
        ({"iptg": "2,5"}, "decimal point"),
        ({"feed_glucose": "high"}, "must be a number"),
        ({"start_volume": 0}, "more than zero"),
        ({"start_volume [kg]": 1}, "unit of volume"),
        ({"strain": "x" * 101}, "100 characters"),
        ({"strain": "a\0"}, "100 characters"),
        ({"strain": ["K12"]}, "a number or a word"),
        ({"x" * 65: 1}, "64 printable"),
        ({"Time_H": 1}, "another meaning"),
        ({"iptg": 1, "IPTG": 2}, "given twice"),
        ({f"c{number}": 1 for number in range(101)}, "limit is 100"),
    ],
)
def test_what_cannot_be_right_is_refused(given, message):
    with pytest.raises(UserError, match=message):
        clean_conditions(given, ANALYTES)


def test_conditions_follow_an_analyte_that_is_bound_under_another_name_and_unit():
    card = [
        Condition("initial_sugar", "g/L"),
        Condition("start_volume", "L"),
        Condition("strain", words=("007", "K12")),
    ]
    binding = ConditionBinding(card, [Variable("sugar", "g/L")], {"Glucose": 180}, {"sugar": "Glucose"})
    given = {"initial_glucose": 100, "start_volume": "250 mL", "strain": 7, "other": 1, "unknown": None}
    records = clean_conditions(given, ANALYTES)
    assert binding.values(records) == {"initial_sugar": pytest.approx(18), "start_volume": 0.25, "strain": "007"}
    assert binding.unknown(record.name for record in records) == ["other"]
    assert binding.values([clean_condition("strain", "new one")]) == {"strain": "new one"}
    assert binding.values([clean_condition("initial_glucose [mL]", 1)], skip_unfit=True) == {}


def test_a_mapping_takes_the_roles_that_a_card_has():
    assert get_args(TagRole) == ROLES
