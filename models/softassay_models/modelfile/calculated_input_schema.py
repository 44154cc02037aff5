"""The stored form of the formula of a calculated input."""

from softassay_models.data.formula import Definition, Formula, RawCondition, RawTag
from softassay_models.modelfile.codecs import BOOL, TEXT, Key, Nullable, Record, TupleOf

DEFINITION = Record(Definition, Key("name", TEXT), Key("text", TEXT), Key("unit", Nullable(TEXT)))
RAW_TAG = Record(RawTag, Key("name", TEXT), Key("unit", Nullable(TEXT)), Key("totaliser", Nullable(BOOL)))
RAW_CONDITION = Record(RawCondition, Key("name", TEXT), Key("unit", Nullable(TEXT)))
INPUT_FORMULA = Record(
    Formula,
    Key("text", TEXT),
    Key("parts", TupleOf(DEFINITION)),
    Key("tags", TupleOf(RAW_TAG)),
    Key("conditions", TupleOf(RAW_CONDITION)),
    Key("per_volume", BOOL),
)
