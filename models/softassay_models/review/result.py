"""What a review gives. Times are ages in hours, and values have the units of `Review.inputs` and `Review.analytes`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from softassay_models.data.card import Variable
from softassay_models.data.exclusions import Exclusion
from softassay_models.review.findings import Finding


@dataclass(frozen=True, kw_only=True)
class ReviewedAssay:
    """One lab result, and what training does with it."""

    batch: str
    analyte: str
    time_h: float
    value: float
    left_out: str | None = None
    """Why training does not use it; None if it does."""
    estimate: float | None = None
    """From a quick model that has not seen its batch."""


@dataclass(frozen=True)
class Earlier:
    """What was left out or noticed while the batches were read, which their arrays no longer show."""

    batches: Mapping[str, str] = field(default_factory=dict)
    """Each with the reason why it is left out."""
    assays: Sequence[ReviewedAssay] = ()
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Curves:
    """A batch's readings as they were recorded, thinned for a plot. None stands for no value."""

    time_h: list[float]
    tags: dict[str, list[float | None]]
    axis: list[float]
    spectrum: list[float | None]
    """The median of its spectra, on `axis`. Both are empty without spectra."""


@dataclass(frozen=True)
class SpectraCounts:
    """How many spectra a batch has, and how well they cover its samples."""

    spectra: int
    usable: int
    samples: int
    covered: int
    """The samples that a usable spectrum goes with."""


@dataclass(frozen=True)
class ReviewedBatch:
    name: str
    end_h: float
    """The age of its last frame."""
    assays: list[ReviewedAssay]
    curves: Curves
    spectra: SpectraCounts | None


@dataclass(frozen=True)
class Review:
    inputs: list[Variable]
    analytes: list[Variable]
    batches: list[ReviewedBatch]
    left_out: dict[str, str]
    """Each batch that training does not use, and why."""
    findings: list[Finding]
    """Those about all batches, and then each batch's."""
    worst_residuals: list[ReviewedAssay]
    """For each analyte, the assays that are furthest from their estimates."""
    exclusions: list[Exclusion]
