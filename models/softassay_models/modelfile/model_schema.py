"""The stored form of a model. Released files use these keys, so a key changes only together with an upgrade step.

To add a field, add its `Key` here and its default to the last upgrade step, or to a new step if that one's format is
released. To rename a field in the code, keep its key and set the key's `attribute`.
"""

from copy import deepcopy

from softassay_models.data.versioning import Document, StoredFormat
from softassay_models.features.conditions import ConditionColumns
from softassay_models.formula_sensor.model import FormulaModel
from softassay_models.methods.analyte_model import AnalyteModel, Anchor
from softassay_models.methods.auto.blend import BalanceLink, Blend
from softassay_models.methods.auto.smooth import SmoothRegression
from softassay_models.methods.balance.mass_balance import MassBalance
from softassay_models.methods.balance.terms import Terms
from softassay_models.model import Model
from softassay_models.modelfile.card_schema import CARD, CONDITION, upgrade_card_to_2
from softassay_models.modelfile.codecs import ARRAY, BOOL, FLOAT, INT, Key, Nullable, OneOf, Record, Tensors, TupleOf
from softassay_models.modelfile.forecast_schema import FORECASTER, upgrade_forecaster_to_2
from softassay_models.modelfile.forest_schema import FOREST
from softassay_models.modelfile.pipeline_schema import AGE_CURVES, PIPELINE, upgrade_pipeline_to_2
from softassay_models.modelfile.spectral_schema import SPECTRAL_STAGE
from softassay_models.sensor_model import SensorModel
from softassay_models.solvers import kernels
from softassay_models.solvers.clusters import Clusters
from softassay_models.solvers.predictors import KernelExpansion, Linear, Mixture, Projection
from softassay_models.uncertainty.directions import Directions
from softassay_models.uncertainty.residuals import KnownStart, Leash, ResidualProcess
from softassay_models.uncertainty.support import Support

# Kernels.
RBF = Record(kernels.RBF, Key("sigma", FLOAT), kind="rbf")
RATIONAL_QUADRATIC = Record(kernels.RationalQuadratic, Key("sigma", FLOAT), kind="rational quadratic")
POLYNOMIAL = Record(kernels.Polynomial, Key("degree", INT), kind="polynomial")
SIGMOID = Record(kernels.Sigmoid, Key("slope", FLOAT), kind="sigmoid")
MIXED = Record(
    kernels.Mixed,
    Key("rho", FLOAT),
    Key("global_part", OneOf(POLYNOMIAL, SIGMOID)),
    Key("local_part", OneOf(RBF, RATIONAL_QUADRATIC)),
    kind="mixed",
)

# Predictors.
PROJECTION = Record(
    Projection,
    Key("centre", ARRAY),
    Key("matrix", ARRAY),
    Key("limits", Nullable(ARRAY)),
)
KERNEL_EXPANSION = Record(
    KernelExpansion,
    Key("projection", PROJECTION),
    Key("kernel", OneOf(RBF, RATIONAL_QUADRATIC, POLYNOMIAL, SIGMOID, MIXED)),
    Key("centres", ARRAY),
    Key("alpha", ARRAY),
    Key("bias", FLOAT),
    kind="expansion",
)
CLUSTERS = Record(
    Clusters,
    Key("kernel", RBF),
    Key("centres", ARRAY),
)
MIXTURE = Record(
    Mixture,
    Key("projection", PROJECTION),
    Key("kernel", RBF),
    Key("centres", ARRAY),
    Key("weights", ARRAY),
    Key("covariances", ARRAY),
    Key("noise", ARRAY),
    Key("clusters", CLUSTERS),
    kind="mixture",
)
LINEAR = Record(
    Linear,
    Key("slopes", ARRAY),
    Key("intercept", FLOAT),
    kind="linear",
)
SMOOTH = Record(
    SmoothRegression,
    Key("scales", ARRAY),
    Key("centres", ARRAY),
    Key("alpha", ARRAY),
    Key("slopes", ARRAY),
    Key("bias", FLOAT),
)
BALANCE_LINK = Record(
    BalanceLink,
    Key("column", INT),
    Key("slope", FLOAT),
    Key("extent", Nullable(ARRAY)),
    Key("oldest_h", FLOAT),
)
BLEND = Record(
    Blend,
    Key("centre", ARRAY),
    Key("scale", ARRAY),
    Key("limits", ARRAY),
    Key("level", FLOAT, attribute="target_mean"),
    Key("size", FLOAT, attribute="target_sd"),
    Key("smooth", SMOOTH),
    Key("rates", ARRAY, attribute="rate_weights"),
    Key("rates_bias", FLOAT, attribute="rate_bias"),
    Key("forest", FOREST),
    Key("rooted", BOOL, attribute="square_root"),
    Key("floor", FLOAT),
    Key("ceiling", FLOAT),
    Key("weights", ARRAY),
    Key("rank_weights", Nullable(ARRAY)),
    Key("balance", Nullable(BALANCE_LINK)),
    kind="blend",
)

# The mass balance.
TERMS = Record(
    Terms,
    Key("signals", ARRAY),
    Key("factors", ARRAY),
    Key("divisors", ARRAY),
    Key("initial", ARRAY),
    Key("feed_strength", ARRAY),
    Key("volume_models", ARRAY),
    Key("feed_gains", ARRAY),
)
MASS_BALANCE = Record(
    MassBalance,
    Key("terms", TERMS),
    Key("coefficients", ARRAY),
    Key("yields", ARRAY),
    Key("substrate_yields", ARRAY),
    Key("shares", ARRAY),
    Key("floors", ARRAY),
    Key("shown", ARRAY),
)
DIRECTIONS = Record(
    Directions,
    Key("signs", ARRAY),
    Key("rise_per_feed", ARRAY),
    Key("first_h", ARRAY),
    Key("step_h", FLOAT),
)

# The model.
KNOWN_START = Record(
    KnownStart,
    Key("share", FLOAT),
    Key("fade_h", FLOAT),
)
LEASH = Record(
    Leash,
    Key("factor", FLOAT),
    Key("lost", FLOAT),
    Key("fade_h", FLOAT),
)
ANCHOR = Record(
    Anchor,
    Key("number", INT),
    Key("fade_h", FLOAT),
)
SUPPORT = Record(
    Support,
    Key("ranges", ARRAY),
    Key("assayed_h", TupleOf(ARRAY)),
    Key("near_h", FLOAT),
)
RESIDUAL_PROCESS = Record(
    ResidualProcess,
    Key("sizes", ARRAY),
    Key("units", ARRAY),
    Key("error", FLOAT),
    Key("disagreement", FLOAT),
    Key("alone", FLOAT, attribute="z_uncorrected"),
    Key("corrected", FLOAT, attribute="z_corrected"),
    Key("yield_weight", FLOAT),
    Key("leash", Nullable(LEASH)),
    Key("pull", TupleOf(FLOAT)),
    Key("known_start", Nullable(KNOWN_START)),
)
ANALYTE_MODEL = Record(
    AnalyteModel,
    Key("predictor", Nullable(OneOf(KERNEL_EXPANSION, MIXTURE, LINEAR, BLEND))),
    Key("curve", AGE_CURVES),
    Key("residuals", RESIDUAL_PROCESS),
    Key("outlook", FORECASTER, attribute="forecaster"),
    Key("unfed_signed", BOOL, attribute="signed_without_additions"),
    Key("signed", BOOL),
    Key("loss", ARRAY, attribute="tag_loss_sd"),
    Key("anchor", Nullable(ANCHOR)),
)
CONDITION_COLUMNS = Record(
    ConditionColumns,
    Key("conditions", TupleOf(CONDITION)),
    Key("typical", TupleOf(FLOAT)),
)
MODEL = Record(
    Model,
    Key("card", CARD),
    Key("pipeline", PIPELINE),
    Key("heads", TupleOf(ANALYTE_MODEL), attribute="analyte_models"),
    Key("conditions", CONDITION_COLUMNS),
    Key("condition_losses", Nullable(ARRAY)),
    Key("balance", Nullable(MASS_BALANCE)),
    Key("directions", Nullable(DIRECTIONS)),
    Key("support", Nullable(SUPPORT)),
    Key("correlations", Nullable(ARRAY)),
    Key("spectral", Nullable(SPECTRAL_STAGE)),
)
FORMULA_MODEL = Record(
    FormulaModel,
    Key("card", CARD),
    Key("weights", ARRAY),
)


def _upgrade_to_2(stored: Document) -> Document:
    """Give a document of format 1 the keys that format 2 added."""
    model = deepcopy(stored["model"])
    model["card"] = upgrade_card_to_2(model["card"])
    model["pipeline"] = upgrade_pipeline_to_2(model["pipeline"])
    model["conditions"] = {"conditions": [], "typical": []}
    model |= dict.fromkeys(["condition_losses", "balance", "directions", "support", "correlations", "spectral"])
    for head in model["heads"]:
        head["outlook"] = upgrade_forecaster_to_2(head["outlook"])
        head["anchor"] = None
        head["residuals"] |= {"yield_weight": 0.0, "leash": None, "pull": [], "known_start": None}
        if head["predictor"]["kind"] == "blend":
            head["predictor"] |= {"rank_weights": None, "balance": None}
            head["predictor"]["forest"] |= {"kind": "table", "groups": 1}
    return {"model": model}


MODEL_FORMAT = StoredFormat("the model file", [_upgrade_to_2])


def model_to_stored(model: SensorModel) -> tuple[Document, Tensors]:
    """Return a model as JSON data in the current format, and the arrays that the data names."""
    tensors: Tensors = {}
    record = FORMULA_MODEL if model.card.formula else MODEL
    return MODEL_FORMAT.stamp({"model": record.encode(model, tensors)}), tensors


def model_from_stored(document: Document, tensors: Tensors) -> SensorModel:
    """Read a model of the current or an earlier format. Raises NewerFormatError for a later one."""
    stored = MODEL_FORMAT.upgrade(document)["model"]
    model: SensorModel = (FORMULA_MODEL if stored["card"]["formula"] else MODEL).decode(stored, tensors)
    return model
