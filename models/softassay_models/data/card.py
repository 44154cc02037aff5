"""A model's card: what it was trained on, and how well it did. `modelfile.card_schema` defines its stored form."""

from dataclasses import dataclass, field

from softassay_models.data.conditions import Condition
from softassay_models.data.exclusions import Exclusion
from softassay_models.data.formula import Formula

METHOD_NAMES = ("auto", "kta-lssvr", "mlssvr", "gra-kfcm-drvm", "pls")
DEFAULT_METHOD = "auto"
# The method on the card of a formula. Nothing is trained with it.
FORMULA_METHOD = "formula"
# The setting in an analyte's validation that holds its error without the spectra.
WITHOUT_SPECTRA = "RMSE without spectra"
# What a user may say that a tag is: the feed that goes in, the broth's volume, or CO2 or O2 exchange from the off-gas.
ROLES = ("feed", "volume", "off_gas")


@dataclass(frozen=True)
class Variable:
    """An input or an analyte of a model."""

    name: str
    unit: str | None = None
    totaliser: bool | None = None
    """Whether an input was counted from inoculation, across resets. None where that is not known."""
    role: str | None = None
    """One of ROLES, if the user has said what an input is."""
    formula: Formula | None = None
    """How a calculated input follows from raw tags."""


@dataclass(frozen=True)
class BatchError:
    """The error of one analyte in one training batch, from estimates that were made without the assays they are for."""

    batch: str
    assays: int
    rmse: float
    bias: float
    """The mean of estimate minus assay."""


@dataclass(frozen=True)
class Validation:
    """The errors of one analyte on training batches that were left out in turn."""

    assays: int
    rmse: float
    settings: dict[str, int | float | str] = field(default_factory=dict)
    """The settings that tuning chose."""
    age_rmse: float | None = None
    """The RMSE of an estimate from batch age alone. None for a single batch."""
    points: list[list[float]] = field(default_factory=list)
    """Pairs of an assay and its estimate, for some of the assays."""
    by_batch: tuple[BatchError, ...] = ()
    """Each batch that has assays of the analyte. Empty in a model file of format 1."""


@dataclass(frozen=True)
class SuspectAssay:
    """An assay that was left out of training because it is most likely a slip."""

    batch: str
    time_h: float
    analyte: str
    value: float

    def __str__(self) -> str:
        return f"{self.analyte} {self.value:g} at {self.time_h:g} h of batch {self.batch}"


@dataclass(frozen=True)
class StatedFormula:
    """A formula for an analyte, whose coefficients are learnt from the assays as they come."""

    text: str
    guesses: dict[str, float | None]
    """Each coefficient's first guess, or None if it has none."""


@dataclass(frozen=True)
class SpectralInput:
    """The spectra that a model needs, as its card describes them."""

    lowest: float
    highest: float
    """The range that a spectrum's axis has to cover."""
    channels: int
    spectra: int
    standards: int
    """How many spectra of batches, and how many standards, it was calibrated on."""


@dataclass(frozen=True)
class Card:
    """The description of a model, which can be read without loading the model."""

    method: str
    inputs: tuple[Variable, ...]
    analytes: tuple[Variable, ...]
    batches: tuple[str, ...]
    """The names of the training batches."""
    recipes: tuple[str, ...]
    validation: dict[str, Validation]
    """By analyte name."""
    seed: int
    uses_age: bool
    grades: dict[str, float]
    """If inputs were selected, the grey relational grade of each candidate tag."""
    suspect_assays: tuple[SuspectAssay, ...] = ()
    conditions: tuple[Condition, ...] = ()
    formula: StatedFormula | None = None
    """What a person gave in place of training. Such a card has no batches and no validation."""
    exclusions: tuple[Exclusion, ...] = ()
    """What people had left out of the training data."""
    spectra: SpectralInput | None = None
    """What it needs of a spectrometer. Such a model may have no other inputs."""

    @property
    def input_names(self) -> list[str]:
        return [variable.name for variable in self.inputs]

    @property
    def analyte_names(self) -> list[str]:
        return [variable.name for variable in self.analytes]
