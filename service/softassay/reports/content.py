"""What a batch's report says. Files and the store both supply it, and `page` lays it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from softassay.preparation.conditions import ConditionRecord
from softassay.reports.figures.facts import Added
from softassay.reports.figures.key_figures import KeyFigures
from softassay.reports.not_good import NotGood
from softassay.reports.spectra import SpectraSection
from softassay_models.data.arrays import Floats
from softassay_models.data.card import Card
from softassay_models.model import Model
from softassay_models.sensor_model import SensorModel
from softassay_models.uncertainty.bands import Band

# A curve has about this many points, which keep its peaks and troughs.
POINTS = 400


class AssayRow(NamedTuple):
    """An assay beside the estimate that stood at its sampling time, if there was one."""

    time_h: float
    assay: float
    bound: str | None = None
    held: bool = False
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    quality: int | None = None


class Reference(NamedTuple):
    """The band in which a model's training batches lead one to expect a batch."""

    band: Band
    model: str


@dataclass(frozen=True)
class AnalyteSection:
    """One analyte of the batch. All numbers are in `unit`."""

    name: str
    unit: str | None
    assays: Sequence[AssayRow]
    estimates: Band | None
    reference: Reference | None


class TagCurve(NamedTuple):
    name: str
    unit: str | None
    time_h: Floats
    values: Floats


class AlarmRow(NamedTuple):
    raised: str
    cleared: str | None
    message: str
    state: str


class NoteRow(NamedTuple):
    time_h: float | None
    text: str
    author: str


class ModelUse(NamedTuple):
    """A model with the analytes that it estimated in one way between two ages."""

    name: str
    card: Card
    sha256: str
    analytes: Sequence[str]
    use: str
    from_h: float
    to_h: float


@dataclass(frozen=True, kw_only=True)
class Report:
    name: str
    details: Mapping[str, str]
    """The vessel, the recipe, the times and the like, by their labels."""
    origin: str
    """When the report was made, and from what."""
    length_h: float
    running: bool = False
    warnings: Sequence[str] = ()
    figures: KeyFigures
    conditions: Sequence[ConditionRecord]
    analytes: Sequence[AnalyteSection]
    tags: Sequence[TagCurve]
    spectra: Sequence[SpectraSection] = ()
    gaps: Sequence[tuple[float, float]] = ()
    additions: Sequence[Added]
    alarms: Sequence[AlarmRow] | None = None
    notes: Sequence[NoteRow] | None = None
    """None, like `alarms`, where the source cannot hold any."""
    not_good: NotGood = field(default_factory=NotGood)
    models: Sequence[ModelUse]


def reference_band(model: SensorModel, output: str) -> Band | None:
    """Return the training batches' band of one of a model's outputs. A formula or a rate has none."""
    if not isinstance(model, Model):
        return None
    trained = dict(zip(model.card.analyte_names, model.analyte_models, strict=False))
    return trained[output].forecaster.reference() if output in trained else None
