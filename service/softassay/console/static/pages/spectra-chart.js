// Spectra over their axis, above a strip that shows which bands a model rests on.

import { axis, COLOURS, escapeForPlotly, plot, rem } from "../plot.js";

const AXIS_TITLE = "Wavenumber or wavelength";
const [PLOT_REM, STRIP_ROW_REM, GAP_REM, MARGINS_REM] = [13, 1.5, 0.6, 6];
export const BANDS_EXPLAINED =
  "The darker the strip, the more an analyte's estimate rests on that part of the spectrum.";

/** A row of the strip for each analyte of each model. A model has its own axis. */
const strips = (models) =>
  models.map((model) => ({
    type: "heatmap",
    x: model.axis,
    y: Object.keys(model.bands).map(escapeForPlotly),
    z: Object.values(model.bands),
    zmin: 0,
    zmax: 1,
    ygap: 2,
    yaxis: "y2",
    colorscale: [
      [0, "#eceef0"],
      [1, COLOURS.ink],
    ],
    showscale: false,
    hovertemplate: "%{y} at %{x:.5~g}: %{z:.2f}<extra></extra>",
  }));

/** Draw `traces`, with the bands of `models` below them. A zoom stays when they are drawn again. */
export function drawSpectra(node, traces, models) {
  const rows = new Set(models.flatMap((model) => Object.keys(model.bands))).size;
  const [strip, gap] = [rows * STRIP_ROW_REM, rows ? GAP_REM : 0];
  const whole = PLOT_REM + gap + strip;
  return plot(node, [...traces, ...strips(models)], {
    height: (whole + MARGINS_REM) * rem(),
    uirevision: "spectra",
    xaxis: axis(AXIS_TITLE, { anchor: rows ? "y2" : "y" }),
    yaxis: axis("Intensity", { domain: [(strip + gap) / whole, 1] }),
    ...(rows && {
      yaxis2: axis("", { domain: [0, strip / whole], type: "category", autorange: "reversed", fixedrange: true }),
    }),
    hovermode: "closest",
    showlegend: traces.some((trace) => trace.showlegend),
    legend: { orientation: "h", y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
  });
}

/** Draw the mean training spectrum of a model, with its bands. */
export function drawModelBands(node, model) {
  const typical = { x: model.axis, y: model.typical, mode: "lines", line: { color: COLOURS.trace }, hoverinfo: "x+y" };
  return drawSpectra(node, [typical], [model]);
}
