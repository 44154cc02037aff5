"""The stored form of a model. Released files use these keys, so a key changes only together with an upgrade step.

To add a field, add its `Key` here and its default to the last upgrade step, or to a new step if that one's format is
released. To rename a field in the code, keep its key and set the key's `attribute`.
"""

from copy import deepcopy

from softassay_models.data.versioning import Document, StoredFormat
from softassay_models.features.conditions import ConditionColumns
from softassay_models.methods.analyte_model import AnalyteModel
from softassay_models.methods.auto.blend import Blend
from softassay_models.methods.auto.forest import Forest
from softassay_models.methods.auto.smooth import SmoothRegression
from softassay_models.model import Model
from softassay_models.modelfile.card_schema import CARD, CONDITION, upgrade_card_to_2
from softassay_models.modelfile.codecs import ARRAY, BOOL, FLOAT, INT, Key, Nullable, OneOf, Record, Tensors, TupleOf
from softassay_models.modelfile.forecast_schema import FORECASTER, upgrade_forecaster_to_2
from softassay_models.modelfile.pipeline_schema import AGE_CURVES, PIPELINE, upgrade_pipeline_to_2
from softassay_models.solvers import kernels
from softassay_models.solvers.clusters import Clusters
from softassay_models.solvers.predictors import KernelExpansion, Mixture, Projection
from softassay_models.uncertainty.residuals import ResidualProcess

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
SMOOTH = Record(
    SmoothRegression,
    Key("scales", ARRAY),
    Key("centres", ARRAY),
    Key("alpha", ARRAY),
    Key("slopes", ARRAY),
    Key("bias", FLOAT),
)
FOREST = Record(
    Forest,
    Key("roots", ARRAY),
    Key("feature", ARRAY),
    Key("threshold", ARRAY),
    Key("children", ARRAY),
    Key("value", ARRAY),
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
    kind="blend",
)

# The model.
RESIDUAL_PROCESS = Record(
    ResidualProcess,
    Key("sizes", ARRAY),
    Key("units", ARRAY),
    Key("error", FLOAT),
    Key("disagreement", FLOAT),
    Key("alone", FLOAT, attribute="z_uncorrected"),
    Key("corrected", FLOAT, attribute="z_corrected"),
)
ANALYTE_MODEL = Record(
    AnalyteModel,
    Key("predictor", OneOf(KERNEL_EXPANSION, MIXTURE, BLEND)),
    Key("curve", AGE_CURVES),
    Key("residuals", RESIDUAL_PROCESS),
    Key("outlook", FORECASTER, attribute="forecaster"),
    Key("unfed_signed", BOOL, attribute="signed_without_additions"),
    Key("signed", BOOL),
    Key("loss", ARRAY, attribute="tag_loss_sd"),
)
CONDITION_COLUMNS = Record(
    ConditionColumns,
    Key("conditions", TupleOf(CONDITION)),
    Key("typical", ARRAY),
)
MODEL = Record(
    Model,
    Key("card", CARD),
    Key("pipeline", PIPELINE),
    Key("heads", TupleOf(ANALYTE_MODEL), attribute="analyte_models"),
    Key("conditions", Nullable(CONDITION_COLUMNS)),
)


def _upgrade_to_2(stored: Document) -> Document:
    """Give a document of format 1 the keys that format 2 added."""
    model = deepcopy(stored["model"])
    model["card"] = upgrade_card_to_2(model["card"])
    model["pipeline"] = upgrade_pipeline_to_2(model["pipeline"])
    model["conditions"] = None
    for head in model["heads"]:
        head["outlook"] = upgrade_forecaster_to_2(head["outlook"])
    return {"model": model}


MODEL_FORMAT = StoredFormat("the model file", [_upgrade_to_2])


def model_to_stored(model: Model) -> tuple[Document, Tensors]:
    """Return a model as JSON data in the current format, and the arrays that the data names."""
    tensors: Tensors = {}
    return MODEL_FORMAT.stamp({"model": MODEL.encode(model, tensors)}), tensors


def model_from_stored(document: Document, tensors: Tensors) -> Model:
    """Read a model of the current or an earlier format. Raises NewerFormatError for a later one."""
    model: Model = MODEL.decode(MODEL_FORMAT.upgrade(document)["model"], tensors)
    return model
