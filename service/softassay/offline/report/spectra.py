"""Plots of the spectra, and of the bands that a method's estimates rest on."""

from collections.abc import Sequence
from html import escape

import numpy as np
from plotly import graph_objects as go
from plotly.colors import sample_colorscale

from softassay.offline.report.comparison import ScoredMethod
from softassay.offline.report.rendering import BLUE, INK, figure_html
from softassay_models.data.arrays import evenly
from softassay_models.data.batch import Batch
from softassay_models.spectral.axis import binned
from softassay_models.training import SensorEstimator

AXIS_TITLE = "Wavenumber or wavelength"
MAX_SPECTRA, MAX_POINTS = 60, 800
AGE_COLOURS = ["#c4d6e6", BLUE, "#0b2238"]


def spectra_plot(batches: Sequence[Batch]) -> str | None:
    """Plot spectra from all batches, coloured by their age. Without spectra there is no plot."""
    every = [
        (age_h, batch.name, batch.spectra.axis, spectrum)
        for batch in batches
        if batch.spectra
        for age_h, spectrum in zip(batch.spectra.time_h.tolist(), batch.spectra.intensities, strict=True)
    ]
    if not every:
        return None
    every.sort(key=lambda each: each[0])
    figure, first_h, last_h = go.Figure(), every[0][0], every[-1][0]
    for age_h, name, axis, spectrum in (every[index] for index in evenly(len(every), MAX_SPECTRA).tolist()):
        x, y = binned(np.array([axis, spectrum]), -(-len(axis) // MAX_POINTS)).astype(np.float32)
        (colour,) = sample_colorscale(AGE_COLOURS, (age_h - first_h) / (last_h - first_h or 1))
        label = escape(f"{name}, {age_h:.4g} h")
        figure.add_scatter(x=x, y=y, mode="lines", line={"color": colour, "width": 1}, name=label)
    scale = {"colorscale": AGE_COLOURS, "color": [first_h, last_h], "colorbar": {"title": "Age (h)", "thickness": 12}}
    figure.add_scatter(x=[None], y=[None], mode="markers", marker=scale)
    return figure_html(figure, 380, xaxis_title=AXIS_TITLE, yaxis_title="Intensity", showlegend=False)


def bands_plot(method: ScoredMethod, analyte: int) -> str | None:
    """Plot how much the estimate rests on each channel, as a mean over the folds, under the mean spectrum."""
    models = [estimator.model for _, estimator in method.fitted if isinstance(estimator, SensorEstimator)]
    if not (calibrations := [model.calibration for model in models if model.calibration]):
        return None
    axis = calibrations[0].axis
    use = np.mean([np.interp(axis, each.axis, each.bands[analyte], 0, 0) for each in calibrations], axis=0)
    figure = go.Figure()
    figure.add_scatter(x=axis, y=use, fill="tozeroy", line={"color": BLUE, "width": 1}, name="weight")
    figure.add_scatter(
        x=axis, y=calibrations[0].typical, yaxis="y2", line={"color": INK, "width": 1}, name="mean spectrum"
    )
    return figure_html(
        figure,
        360,
        xaxis_title=AXIS_TITLE,
        yaxis={"title": "Weight in the estimate", "range": [0, 1.05]},
        yaxis2={"overlaying": "y", "visible": False},
    )
