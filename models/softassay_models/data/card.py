"""What a model says about itself."""

from dataclasses import dataclass, field

METHOD_NAMES = ("auto", "kta-lssvr", "mlssvr", "gra-kfcm-drvm")
DEFAULT_METHOD = "auto"


@dataclass(frozen=True)
class Variable:
    name: str
    unit: str | None = None
    totaliser: bool | None = None
    """Whether an input was counted from inoculation, across resets. None where that is not known."""


@dataclass(frozen=True)
class Validation:
    """How one analyte fared on training batches that were left out in turn."""

    assays: int
    rmse: float
    settings: dict[str, int | float | str] = field(default_factory=dict)
    """What tuning chose."""
    age_rmse: float | None = None
    """Of a guess from batch age alone. None for a single batch."""
    points: list[list[float]] = field(default_factory=list)
    """Some of the assays, each with its estimate."""


@dataclass(frozen=True)
class Card:
    method: str
    inputs: tuple[Variable, ...]
    analytes: tuple[Variable, ...]
    batches: tuple[str, ...]
    recipes: tuple[str, ...]
    validation: dict[str, Validation]
    seed: int
    uses_age: bool
    grades: dict[str, float]
    """Where inputs were selected: the grey relational grade of each tag on offer."""

    @property
    def input_names(self) -> list[str]:
        return [variable.name for variable in self.inputs]

    @property
    def analyte_names(self) -> list[str]:
        return [variable.name for variable in self.analytes]
