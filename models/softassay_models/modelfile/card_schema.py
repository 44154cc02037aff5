"""The stored form of a model's card, in the database and inside the model file.

To add a field, add its `Key` here and its default to the last upgrade step. If that step's format is released, add a
new step instead, both here and in `model_schema`.
"""

from copy import deepcopy

from softassay_models.data.card import (
    BatchError,
    Card,
    SpectralInput,
    StatedFormula,
    SuspectAssay,
    Validation,
    Variable,
)
from softassay_models.data.conditions import Condition
from softassay_models.data.exclusions import Exclusion, Kind
from softassay_models.data.versioning import Document, StoredFormat
from softassay_models.modelfile.calculated_input_schema import INPUT_FORMULA
from softassay_models.modelfile.codecs import BOOL, FLOAT, INT, TEXT, DictOf, Key, Nullable, Plain, Record, TupleOf

VARIABLE = Record(
    Variable,
    Key("name", TEXT),
    Key("unit", Nullable(TEXT)),
    Key("totaliser", Nullable(BOOL)),
    Key("role", Nullable(TEXT)),
    Key("formula", Nullable(INPUT_FORMULA)),
)
CONDITION = Record(
    Condition,
    Key("name", TEXT),
    Key("unit", Nullable(TEXT)),
    Key("words", TupleOf(TEXT)),
    Key("low", Nullable(FLOAT)),
    Key("high", Nullable(FLOAT)),
)
BATCH_ERROR = Record(
    BatchError,
    Key("batch", TEXT),
    Key("assays", INT),
    Key("rmse", FLOAT),
    Key("bias", FLOAT),
)
VALIDATION = Record(
    Validation,
    Key("assays", INT),
    Key("rmse", FLOAT),
    Key("settings", Plain(dict[str, int | float | str])),
    Key("age_rmse", Nullable(FLOAT)),
    Key("points", Plain(list[list[float]])),
    Key("by_batch", TupleOf(BATCH_ERROR)),
)
SUSPECT_ASSAY = Record(
    SuspectAssay,
    Key("batch", TEXT),
    Key("time_h", FLOAT),
    Key("analyte", TEXT),
    Key("value", FLOAT),
)
STATED_FORMULA = Record(
    StatedFormula,
    Key("text", TEXT),
    Key("guesses", DictOf(Nullable(FLOAT))),
)
EXCLUSION = Record(
    Exclusion,
    Key("batch", TEXT),
    Key("kind", Plain(Kind)),
    Key("reason", TEXT),
    Key("name", Nullable(TEXT)),
    Key("from_h", Nullable(FLOAT)),
    Key("to_h", Nullable(FLOAT)),
)
SPECTRAL_INPUT = Record(
    SpectralInput,
    Key("lowest", FLOAT),
    Key("highest", FLOAT),
    Key("channels", INT),
    Key("spectra", INT),
    Key("standards", INT),
)
CARD = Record(
    Card,
    Key("method", TEXT),
    Key("inputs", TupleOf(VARIABLE)),
    Key("analytes", TupleOf(VARIABLE)),
    Key("batches", TupleOf(TEXT)),
    Key("recipes", TupleOf(TEXT)),
    Key("validation", DictOf(VALIDATION)),
    Key("seed", INT),
    Key("uses_age", BOOL),
    Key("grades", DictOf(FLOAT)),
    Key("suspect_assays", TupleOf(SUSPECT_ASSAY)),
    Key("conditions", TupleOf(CONDITION)),
    Key("formula", Nullable(STATED_FORMULA)),
    Key("exclusions", TupleOf(EXCLUSION)),
    Key("spectra", Nullable(SPECTRAL_INPUT)),
)


def upgrade_card_to_2(stored: Document) -> Document:
    """Give a card of format 1 the keys that format 2 added."""
    card = deepcopy(stored)
    for variable in (*card["inputs"], *card["analytes"]):
        variable["totaliser"] = variable["role"] = variable["formula"] = None
    for validation in card["validation"].values():
        validation["by_batch"] = []
    card["suspect_assays"], card["conditions"] = [], []
    card["formula"] = card["spectra"] = None
    card["exclusions"] = []
    return card


CARD_FORMAT = StoredFormat("the model's card", [upgrade_card_to_2])


def card_to_stored(card: Card) -> Document:
    """Return a card as JSON data, marked with the current format."""
    return CARD_FORMAT.stamp(CARD.encode(card, {}))


def card_from_stored(stored: Document) -> Card:
    """Read a card of the current or an earlier format. Raises NewerFormatError for a later one."""
    card: Card = CARD.decode(CARD_FORMAT.upgrade(stored), {})
    return card
