"""The stored keys are pinned: a change to them needs an upgrade step, and a new format once this one is released."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from softassay_models import modelfile
from softassay_models.data.card import Card, Validation, Variable
from softassay_models.errors import NewerFormatError
from softassay_models.modelfile import (
    card_schema,
    forecast_schema,
    forest_schema,
    model_schema,
    pipeline_schema,
    spectral_schema,
)
from softassay_models.modelfile.codecs import FLOAT, Key, Record

CARD_OF_FORMAT_1 = {
    "method": "auto",
    "inputs": [{"name": "base", "unit": "mL"}],
    "analytes": [{"name": "titer", "unit": None}],
    "batches": ["B1"],
    "recipes": [],
    "validation": {"titer": {"assays": 9, "rmse": 0.5, "settings": {"C": 2}, "age_rmse": None, "points": [[1, 1.5]]}},
    "seed": 0,
    "uses_age": True,
    "grades": {"base": 0.8},
}
VALIDATION = {"titer": Validation(9, 0.5, {"C": 2}, None, [[1, 1.5]])}
CARD = Card("auto", (Variable("base", "mL"),), (Variable("titer"),), ("B1",), (), VALIDATION, 0, True, {"base": 0.8})


def records_of(schema):
    return {each for each in vars(schema).values() if isinstance(each, Record)}


def stored_keys(records):
    """One line for each record: its kind, if it has one, and its keys."""
    return sorted(f"{record.kind or '-'}: {' '.join(key.name for key in record.keys)}" for record in records)


def test_the_stored_keys_are_those_of_format_2():
    assert (model_schema.MODEL_FORMAT.version, card_schema.CARD_FORMAT.version) == (2, 2)
    seen = set()
    for schema in (card_schema, pipeline_schema, forecast_schema, forest_schema, spectral_schema, model_schema):
        pinned = Path(__file__).with_name("format_2") / f"{schema.__name__.rpartition('.')[2]}.txt"
        assert stored_keys(records_of(schema) - seen) == pinned.read_text().splitlines()
        seen |= records_of(schema)


def test_a_renamed_field_keeps_its_key_or_is_refused():
    @dataclass
    class Renamed:
        width: float

    record = Record(Renamed, Key("sigma", FLOAT, attribute="width"))
    assert record.encode(Renamed(2.0), {}) == {"sigma": 2.0}
    assert record.decode({"sigma": 2.0}, {}) == Renamed(2.0)
    with pytest.raises(TypeError, match="set `attribute`"):
        Record(Renamed, Key("sigma", FLOAT))


def test_a_card_without_a_format_is_of_format_1():
    assert modelfile.card_from_stored(CARD_OF_FORMAT_1) == CARD
    assert "totaliser" not in CARD_OF_FORMAT_1["inputs"][0]


def test_a_card_comes_back_from_json():
    card = replace(CARD, inputs=(Variable("base", "mL", totaliser=True), Variable("ph", totaliser=False)))
    assert modelfile.card_from_stored(json.loads(json.dumps(modelfile.card_to_stored(card)))) == card


def test_a_card_of_a_later_format_asks_for_an_upgrade():
    with pytest.raises(NewerFormatError, match="upgrade softassay"):
        modelfile.card_from_stored(modelfile.card_to_stored(CARD) | {"format": 99})


def test_cards_are_read_without_importing_scipy():
    code = "import sys, softassay_models.modelfile; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
