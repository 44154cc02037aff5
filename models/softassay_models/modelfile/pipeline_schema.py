"""The stored form of a model's pipeline. `model_schema` says how to change it."""

from softassay_models.data.curves import AgeCurves
from softassay_models.data.versioning import Document
from softassay_models.features.absences import Absences
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.rates import RateFeatures
from softassay_models.features.screening import Screen
from softassay_models.features.signals import BrothVolume, CumulativeSignals
from softassay_models.features.windows import History
from softassay_models.modelfile.codecs import ARRAY, BOOL, FLOAT, INT, Key, Nullable, Record, TupleOf

AGE_CURVES = Record(
    AgeCurves,
    Key("end_h", FLOAT),
    Key("mean", ARRAY),
    Key("sd", ARRAY),
)
ABSENCES = Record(
    Absences,
    Key("hold_h", ARRAY),
    Key("first_h", ARRAY),
    Key("by_age", ARRAY),
)
SCREEN = Record(
    Screen,
    Key("curves", AGE_CURVES),
    Key("extent", ARRAY),
    Key("envelope", ARRAY),
    Key("precision", ARRAY),
    Key("discord", ARRAY, attribute="disagreement_limits"),
    Key("persistence", ARRAY),
    Key("flat_h", ARRAY),
    Key("gap_h", FLOAT),
    Key("smoothing_h", FLOAT),
    Key("start_h", FLOAT),
    Key("fault_margins", Nullable(ARRAY)),
    Key("absences", Nullable(ABSENCES)),
    Key("continuous", BOOL),
)
HISTORY = Record(
    History,
    Key("tags", INT),
    Key("integrals", BOOL),
    Key("averages_h", TupleOf(FLOAT)),
    Key("lags", INT),
    Key("lag_h", FLOAT),
    Key("age", BOOL),
)
RATES = Record(
    RateFeatures,
    Key("centre", ARRAY),
    Key("scale", ARRAY),
    Key("mixing", ARRAY),
    Key("shift", ARRAY),
    Key("length_h", FLOAT),
    Key("readout", Nullable(ARRAY)),
)
BROTH_VOLUME = Record(
    BrothVolume,
    Key("column", INT),
    Key("step_h", FLOAT),
    Key("least_fall", FLOAT),
    Key("smallest", FLOAT),
)
SIGNALS = Record(
    CumulativeSignals,
    Key("tags", ARRAY),
    Key("counts", ARRAY),
    Key("slopes", ARRAY),
    Key("powers", ARRAY),
    Key("offsets", ARRAY),
    Key("sizes", ARRAY),
    Key("volume", Nullable(BROTH_VOLUME)),
)
PIPELINE = Record(
    Pipeline,
    Key("screen", SCREEN),
    Key("history", HISTORY),
    Key("rates", Nullable(RATES)),
    Key("signals", Nullable(SIGNALS)),
)


def upgrade_pipeline_to_2(stored: Document) -> Document:
    """Give a pipeline of format 1 the keys that format 2 added."""
    screen = stored["screen"]
    added = {"start_h": screen["gap_h"], "fault_margins": None, "absences": None, "continuous": False}
    rates = stored["rates"] and stored["rates"] | {"readout": None}
    return stored | {"screen": screen | added, "rates": rates, "signals": None}
