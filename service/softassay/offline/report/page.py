"""The report of `softassay evaluate`, as one self-contained HTML page."""

from html import escape
from itertools import cycle

import numpy as np
from plotly import graph_objects as go
from plotly.subplots import make_subplots

from softassay.offline.report.comparison import Comparison, ScoredMethod
from softassay.offline.report.rendering import ALERT, BLUE, INK, figure_html, render_page
from softassay.offline.report.spectra import bands_plot, spectra_plot
from softassay_models.analysis.influence import contributions
from softassay_models.data.arrays import Floats, evenly, rmse
from softassay_models.training import SensorEstimator, with_model_inputs

BAND = "rgba(31,95,153,0.18)"
METHOD_COLOURS = (BLUE, "#2a8a76", "#7a4fa3", "#a8802a", "#c7529c")
BASELINE_COLOURS = ("#59626a", "#8d969d", "#b9c0c5")
COLUMNS, MAX_PANELS, POINTS, AGE_BINS, IMPORTANCE_BATCHES = 4, 60, 200, 6, 10


def _trajectories(comparison: Comparison, method: ScoredMethod, analyte: int, axis: str) -> str:
    """A panel for each left-out batch, with its estimate, interval and assays."""
    shown = [method.fitted[index] for index in evenly(len(method.fitted), MAX_PANELS).tolist()]
    shown = [(batch, estimator) for batch, estimator in shown if len(batch.time_h)]
    columns = min(COLUMNS, len(shown))
    rows = -(-len(shown) // columns)
    titles = [escape(batch.name) for batch, _ in shown]
    figure = make_subplots(
        rows,
        columns,
        shared_yaxes="all",
        subplot_titles=titles,
        vertical_spacing=0.28 / rows,
        horizontal_spacing=0.03,
        x_title="Batch age (h)",
        y_title=axis,
    )
    for index, (batch, estimator) in enumerate(shown):
        ages = batch.time_h[evenly(len(batch.time_h), POINTS)]
        estimates = estimator(batch, ages, comparison.lab_delay_h)[:, analyte]
        edge = {"x": ages, "mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
        traces = [
            go.Scatter(y=estimates.lower, **edge),
            go.Scatter(y=estimates.upper, fill="tonexty", fillcolor=BAND, **edge),
            go.Scatter(x=ages, y=estimates.value, mode="lines", line={"color": BLUE, "width": 1.5}, name="estimate"),
            go.Scatter(
                x=batch.assay_time_h,
                y=batch.assays[:, analyte],
                mode="markers",
                marker={"color": INK, "size": 5},
                name="assay",
            ),
        ]
        figure.add_traces(traces, 1 + index // columns, 1 + index % columns)
    return figure_html(figure, 70 + 190 * rows, showlegend=False)


def _measured_samples(method: ScoredMethod, analyte: int) -> Floats:
    """Age, assay, estimate, lower and upper, for each measured sample."""
    table = np.hstack(
        [
            [b.assay_time_h, b.assays[:, analyte], *(e[:, analyte] for e in (m.value, m.lower, m.upper))]
            for b, m in method.results
        ]
    )
    return table[:, ~np.isnan(table[1])]


def _parity(method: ScoredMethod, analyte: int, axis: str) -> str:
    """A plot of each estimate against its assay."""
    _, assay, value, lower, upper = _measured_samples(method, analyte)
    inside, ends = (lower <= assay) & (assay <= upper), [assay.min(), assay.max()]
    figure = go.Figure(go.Scatter(x=ends, y=ends, mode="lines", line={"color": BASELINE_COLOURS[2]}, showlegend=False))
    for name, rows, marker in (
        ("inside its interval", inside, {"color": BLUE}),
        ("outside", ~inside, {"color": ALERT, "symbol": "x"}),
    ):
        figure.add_scatter(
            x=assay[rows], y=value[rows], mode="markers", marker={"size": 6, "opacity": 0.7, **marker}, name=name
        )
    return figure_html(figure, 360, xaxis_title=f"Assay: {axis}", yaxis_title="Estimate")


def _by_age(comparison: Comparison, analyte: int) -> tuple[str, str]:
    """Plots of the error and of the coverage by age, in bins that hold equally many assays."""
    errors, coverage = go.Figure(), go.Figure()
    colours = {False: cycle(METHOD_COLOURS), True: cycle(BASELINE_COLOURS)}
    for method in comparison.methods:
        age, assay, value, lower, upper = _measured_samples(method, analyte)
        bins = np.array_split(np.argsort(age, kind="stable"), min(AGE_BINS, len(age)))
        line = {"color": next(colours[method.baseline]), "dash": "dot" if method.baseline else "solid"}
        style = {"x": [age[rows].mean() for rows in bins], "name": method.name, "line": line}
        errors.add_scatter(y=[rmse(np.nan_to_num(value[rows]) - assay[rows]) for rows in bins], **style)
        if np.isfinite(upper).any():
            coverage.add_scatter(
                y=[100 * np.mean(((lower <= assay) & (assay <= upper))[rows]) for rows in bins], **style
            )
    coverage.add_hline(90, line={"color": INK, "width": 1}, opacity=0.6)
    return (
        figure_html(errors, 360, xaxis_title="Batch age (h)", yaxis={"title": "RMSE", "rangemode": "tozero"}),
        figure_html(
            coverage,
            360,
            xaxis_title="Batch age (h)",
            yaxis={"title": "Assays inside the interval (%)", "range": [0, 105]},
        ),
    )


def _importance(method: ScoredMethod, analyte: int, axis: str) -> str:
    """A bar for each input, showing how far it typically moves the estimate."""
    squares: dict[str, list[float]] = {}
    usable = [(batch, estimator) for batch, estimator in method.fitted if len(batch.time_h)]
    for batch, estimator in (usable[index] for index in evenly(len(usable), IMPORTANCE_BATCHES).tolist()):
        assert isinstance(estimator, SensorEstimator)
        effects = contributions(
            estimator.model, with_model_inputs(batch, estimator.inputs, estimator.model), slice(None, None, 10)
        )
        for name, own in zip(estimator.model.card.input_names, effects[..., analyte], strict=True):
            squares.setdefault(name, []).extend(own.tolist())
    ranked = sorted((rmse(np.array(moves)), escape(name)) for name, moves in squares.items())[-15:]
    figure = go.Figure(
        go.Bar(x=[size for size, _ in ranked], y=[name for _, name in ranked], orientation="h", marker_color=BLUE)
    )
    return figure_html(figure, 360, xaxis_title=f"Typical effect on {axis}", yaxis={"type": "category", "dtick": 1})


def render(comparison: Comparison) -> str:
    """The page, with a section for each analyte."""
    sections = []
    for index, analyte in enumerate(comparison.analytes):
        best, axis = (
            comparison.best(index, False),
            escape(analyte.name + (f" ({analyte.unit})" if analyte.unit else "")),
        )
        error, coverage = _by_age(comparison, index)
        plots = {
            f"Estimate against assay, {best.name}": _parity(best, index, axis),
            "Error by batch age": error,
            "Coverage of the 90 % interval": coverage,
            f"Input importance, {best.name}": _importance(best, index, axis) if comparison.inputs else None,
            f"Bands in use, {best.name}": bands_plot(best, index),
        }
        section = {
            "analyte": analyte,
            "verdict": comparison.verdict(index),
            "rows": comparison.rows(index),
            "forecasts": comparison.forecast_rows(index),
            "best": best.name,
        }
        sections.append(section | {"plots": plots, "trajectories": _trajectories(comparison, best, index, axis)})
    batches = {batch.name: batch for batch, _ in comparison.methods[0].fitted}
    return render_page(
        "offline/report/page.html",
        comparison=comparison,
        batches=len(batches),
        spectra=spectra_plot(list(batches.values())),
        max_panels=MAX_PANELS,
        sections=sections,
    )
