"""The stored form of a model's calibration, and of how far it follows the spectra."""

from softassay_models.model import SpectralStage
from softassay_models.modelfile.codecs import ARRAY, BOOL, FLOAT, INT, Key, Record, TupleOf
from softassay_models.spectral.calibration import Calibration
from softassay_models.spectral.components import Distances
from softassay_models.spectral.faults import SoundSpectra
from softassay_models.spectral.fusion import Fusion
from softassay_models.spectral.members import Member
from softassay_models.spectral.pretreatment import Pretreatment

PRETREATMENT = Record(
    Pretreatment,
    Key("start", INT),
    Key("stop", INT),
    Key("derivative", INT),
    Key("window", INT),
    Key("normalised", BOOL),
)
MEMBER = Record(
    Member,
    Key("pretreatment", PRETREATMENT),
    Key("centre", ARRAY),
    Key("slopes", ARRAY),
    Key("intercepts", ARRAY),
    Key("errors", ARRAY),
    Key("scale", ARRAY),
    Key("basis", ARRAY),
)
SOUND_SPECTRA = Record(
    SoundSpectra,
    Key("roughness", ARRAY),
    Key("spread", FLOAT),
    Key("channels_at_top", INT),
)
DISTANCES = Record(
    Distances,
    Key("pretreatment", PRETREATMENT),
    Key("centre", ARRAY),
    Key("components", ARRAY),
    Key("spreads", ARRAY),
)
CALIBRATION = Record(
    Calibration,
    Key("axis", ARRAY),
    Key("typical", ARRAY),
    Key("sound", SOUND_SPECTRA),
    Key("bin_width", INT),
    Key("members", TupleOf(MEMBER)),
    Key("distances", DISTANCES),
    Key("distance_limits", ARRAY),
    Key("usual_variances", ARRAY),
)
FUSION = Record(
    Fusion,
    Key("share", ARRAY),
    Key("tag_error_weights", ARRAY),
    Key("offset_variance", ARRAY),
    Key("explained_variance", ARRAY),
    Key("error", ARRAY),
    Key("smoothing_h", ARRAY),
    Key("fade_h", ARRAY),
    Key("limits_h", ARRAY),
    Key("has_tags", BOOL),
)
SPECTRAL_STAGE = Record(
    SpectralStage,
    Key("calibration", CALIBRATION),
    Key("fusion", FUSION),
)
