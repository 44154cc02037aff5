"""A batch's report as one HTML page, without scripts or anything that is loaded from elsewhere."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from softassay.reports.charts import Chart, cut_at
from softassay.reports.content import AnalyteSection, AssayRow, Report
from softassay_models.data.estimates import QUALITY_NAMES
from softassay_models.uncertainty.bands import Band

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
MAX_TAGS, MAX_ROWS, MAX_CAUSES, ANALYTES_PER_TABLE = 24, 300, 20, 3
ANALYTE_SIZE, TAG_SIZE = (700, 190), (230, 95)


def _number(value: float, scale: float | None = None, digits: int = 3) -> str:
    """Round to the significant digits of `scale`, so that a value and its interval have the same decimals."""
    size = abs(value if scale is None else scale)
    if size >= 1e6 or 0 < size < 1e-4:
        return f"{value:.{digits - 1}e}"
    decimals = max(0, digits - 1 - math.floor(math.log10(size))) if size else 0
    return f"{value:z.{decimals}f}"


class _Drawing(NamedTuple):
    section: AnalyteSection
    chart: Chart
    reference: Band | None


def _drawing(section: AnalyteSection, end_h: float) -> _Drawing:
    """Fit a chart to the values and the reference. A very wide interval or a held assay may lie outside it."""
    reference = cut_at(section.reference.band, end_h) if section.reference else None
    curves = [np.array([row.assay for row in section.assays if not row.held])]
    if reference:
        curves += [reference.lower, reference.upper]
    if estimates := section.estimates:
        curves += [
            estimates.value,
            *(np.clip(edge, *_limits(estimates)) for edge in (estimates.lower, estimates.upper)),
        ]
    return _Drawing(section, Chart.fitting(*ANALYTE_SIZE, end_h, curves), reference)


def _limits(estimates: Band) -> tuple[float, float]:
    """Return how far an interval may stretch the axis: by half the span of the estimates."""
    low, high = np.fmin.reduce(estimates.value), np.fmax.reduce(estimates.value)
    return low - (high - low) / 2, high + (high - low) / 2


class _AssayTable(NamedTuple):
    sections: Sequence[AnalyteSection]
    samples: list[tuple[float, list[AssayRow | None]]]
    """Each sample's age, with a row for each of the sections that it has a result for."""


def _assay_tables(sections: Sequence[AnalyteSection]) -> list[_AssayTable]:
    """Set a few analytes side by side in each table, so that it fits the width of a sheet."""
    assayed, tables = [section for section in sections if section.assays], []
    for first in range(0, len(assayed), ANALYTES_PER_TABLE):
        group = assayed[first : first + ANALYTES_PER_TABLE]
        by_age = [{row.time_h: row for row in section.assays} for section in group]
        ages = sorted({age for rows in by_age for age in rows})
        tables.append(_AssayTable(group, [(age, [rows.get(age) for rows in by_age]) for age in ages]))
    return tables


_ENVIRONMENT = Environment(
    loader=PackageLoader("softassay.reports", "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters["number"] = _number


def render(report: Report) -> str:
    end_h = max([report.length_h, *(row.time_h for section in report.analytes for row in section.assays)])
    tags = [tag for tag in report.tags if np.isfinite(tag.values).any()]
    return _ENVIRONMENT.get_template("report.html").render(
        report=report,
        policy=CONTENT_SECURITY_POLICY,
        drawings=[_drawing(section, end_h) for section in report.analytes],
        tag_charts=[(tag, Chart.fitting(*TAG_SIZE, end_h, [tag.values])) for tag in tags[:MAX_TAGS]],
        tag_count=len(tags),
        assay_tables=_assay_tables(report.analytes),
        qualities=QUALITY_NAMES,
        max_rows=MAX_ROWS,
        max_causes=MAX_CAUSES,
    )
