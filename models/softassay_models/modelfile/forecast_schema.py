"""The stored form of an analyte's forecaster. `model_schema` says how to change it."""

from softassay_models.data.versioning import Document
from softassay_models.modelfile.codecs import ARRAY, FLOAT, Key, Nullable, Plain, Record, TupleOf
from softassay_models.uncertainty.forecast import Forecaster

FORECASTER = Record(
    Forecaster,
    Key("end_h", FLOAT),
    Key("curves", ARRAY),
    Key("floor", Nullable(FLOAT)),
    Key("last_assays_h", Nullable(ARRAY)),
    Key("conditions", TupleOf(Plain(dict[str, float | str]))),
)


def upgrade_forecaster_to_2(stored: Document) -> Document:
    """Give a forecaster of format 1 the keys that format 2 added."""
    return stored | {"last_assays_h": None, "conditions": []}
