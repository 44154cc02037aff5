"""The report of `softassay review`, as one self-contained HTML page."""

from collections.abc import Sequence
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
from plotly import graph_objects as go

from softassay.offline.report.rendering import ALERT, BLUE, INK, figure_html, render_page
from softassay.offline.report.spectra import AXIS_TITLE
from softassay.review import text
from softassay_models.data.card import Variable
from softassay_models.review.result import Review

SOUND = "#a9b1b8"
FOUND_COLOURS = (ALERT, BLUE, "#2a8a76", "#7a4fa3", "#a8802a", "#c7529c")
HEIGHT = 320
Curve = tuple[Sequence[float], Sequence[float | None]]


def _curves(review: Review, found: set[str | None], curves: Sequence[Curve], mode: str) -> Any:
    """Plot a curve for each batch. Those in `found` are coloured and named in the legend."""
    colours, traces = cycle(FOUND_COLOURS), []
    for batch, (ages, values) in zip(review.batches, curves, strict=True):
        stands_out = batch.name in found
        line = {"color": next(colours), "width": 1.8} if stands_out else {"color": SOUND, "width": 1}
        style = {"mode": mode, "line": line, "marker": {"size": 4}, "showlegend": stands_out}
        traces.append(go.Scatter(x=ages, y=values, name=escape(batch.name), **style))
    return go.Figure(sorted(traces, key=lambda trace: trace.showlegend), {"showlegend": True})


def _overlay(review: Review, variable: Variable, curves: Sequence[Curve], mode: str) -> Any:
    """Plot a variable by age. The batches with a finding about it stand out."""
    found = {each.batch for each in review.findings if variable.name in (*each.tags, *each.analytes)}
    figure = _curves(review, found, curves, mode)
    label = escape(variable.name + (f" ({variable.unit})" if variable.unit else ""))
    figure.update_layout(xaxis_title="Batch age (h)", yaxis_title=label)
    return figure


def _analyte_plot(review: Review, analyte: Variable) -> str:
    by_batch = [[assay for assay in batch.assays if assay.analyte == analyte.name] for batch in review.batches]
    used = [[assay for assay in own if assay.left_out is None] for own in by_batch]
    curves = [([assay.time_h for assay in own], [assay.value for assay in own]) for own in used]
    figure = _overlay(review, analyte, curves, "lines+markers")
    left_out = [assay for own in by_batch for assay in own if assay.left_out]
    # A slip can be a hundred times too high, which would flatten the curves. It is drawn at their edge.
    values = [assay.value for own in used for assay in own] or [assay.value for assay in left_out]
    figure.add_scatter(
        x=[assay.time_h for assay in left_out],
        y=[min(max(assay.value, min(values)), max(values)) for assay in left_out],
        text=[escape(f"{assay.batch}, {assay.value:g}: {assay.left_out}") for assay in left_out],
        hoverinfo="x+text",
        mode="markers",
        marker={"color": INK, "symbol": "x-thin-open", "size": 9},
        name="left out",
    )
    return figure_html(figure, HEIGHT)


def _tag_plot(review: Review, tag: Variable) -> str:
    by_name = {batch.name: batch.curves for batch in review.batches}
    figure = _overlay(review, tag, [(each.time_h, each.tags[tag.name]) for each in by_name.values()], "lines")
    ages: list[float | None] = []
    values: list[float | None] = []
    for exclusion in review.exclusions:
        if exclusion.covers_tag(tag.name) and (curves := by_name.get(exclusion.batch)):
            rows = np.flatnonzero(exclusion.covers(np.array(curves.time_h))).tolist()
            ages += [*(curves.time_h[row] for row in rows), None]
            values += [*(curves.tags[tag.name][row] for row in rows), None]
    figure.add_scatter(x=ages, y=values, mode="lines", line={"color": INK, "width": 2, "dash": "dot"}, name="excluded")
    return figure_html(figure, HEIGHT)


def _spectra_plot(review: Review) -> str | None:
    if not any(batch.curves.axis for batch in review.batches):
        return None
    found = {each.batch for each in review.findings if each.kind in ("spectrum", "axis")}
    figure = _curves(review, found, [(batch.curves.axis, batch.curves.spectrum) for batch in review.batches], "lines")
    return figure_html(figure, HEIGHT, xaxis_title=AXIS_TITLE, yaxis_title="Intensity")


def render(review: Review) -> str:
    return render_page(
        "review/page.html",
        review=review,
        text=text,
        spectra_plot=_spectra_plot(review),
        analyte_plots={each.name: _analyte_plot(review, each) for each in review.analytes},
        tag_plots={each.name: _tag_plot(review, each) for each in review.inputs},
    )
