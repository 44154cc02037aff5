// A batch's chart: one analyte, and below it the chosen tags, on one axis of batch age.

import { axis, COLOURS, escapeForPlotly, fittedTo, plot, rem } from "../plot.js";
import { stretches } from "../sparkline.js";

const [MAIN_REM, TAG_REM, SPACE_REM] = [21, 5.2, 0.7];
const COMPUTED_COLOUR = "#2e6b4f";
// Plotly would cut the trace's long name short.
const COMPUTED_HOVER = "Computed afterwards: %{y}<extra></extra>";

/** The shaded band of an interval. Each stretch is a closed shape of its own, so that a gap stays open. */
function band(ages, { lower, upper }, colour, name) {
  const [x, y] = [[], []];
  for (const rows of stretches(lower)) {
    const back = [...rows].reverse();
    x.push(...rows.map((row) => ages[row]), ...back.map((row) => ages[row]), null);
    y.push(...rows.map((row) => upper[row]), ...back.map((row) => lower[row]), null);
  }
  return { x, y, name, fill: "toself", fillcolor: colour, mode: "none", hoverinfo: "skip" };
}

const line = (x, y, name, style, more) => ({
  x,
  y,
  name,
  mode: "lines",
  line: { color: COLOURS.trace, width: 2, ...style },
  ...more,
});

const points = (assays, name, marker) => ({
  x: assays.map((each) => each.time_h),
  y: assays.map((each) => each.assay),
  name,
  mode: "markers",
  marker: { size: 0.6 * rem(), color: COLOURS.ink, ...marker },
});

/** An analyte's assays, each once. The comparison repeats an assay for every sensor. */
function assaysOf(compared, analyte) {
  const rows = compared.filter((each) => each.analyte === analyte);
  const byId = new Map(rows.map((each) => [each.assay_id, each]));
  return [...byId.values()];
}

/** The forecast as a dashed line. From the age at which it is uncertain, it is dotted and has the warning colour. */
function forecastLines({ time_h, value, uncertain_from_h }) {
  const part = (start, end, name, style) => line(time_h.slice(start, end), value.slice(start, end), name, style);
  const good = { dash: "dash", width: 1.5 };
  if (uncertain_from_h == null) return [line(time_h, value, "Forecast", good)];
  const first = time_h.findIndex((age) => age >= uncertain_from_h);
  const uncertain = part(first, undefined, "Forecast, uncertain", { dash: "dot", width: 1.5, color: COLOURS.warn });
  return first > 0 ? [part(0, first + 1, "Forecast", good), uncertain] : [uncertain];
}

/** A model's curve that was computed afterwards. It is hatched and dashed, so that it never passes for a live one. */
function computedTraces(computed) {
  const { time_h, value, quality, trained_on } = computed;
  const name = `Computed afterwards${trained_on ? " (a training batch)" : ""}`;
  const group = { legendgroup: "computed" };
  const hatching = { fillpattern: { shape: "/", size: 6, solidity: 0.15, fgcolor: COMPUTED_COLOUR }, opacity: 0.5 };
  const uncertain = time_h.flatMap((age, row) => (quality[row] === 1 ? [{ time_h: age, assay: value[row] }] : []));
  return [
    { ...band(time_h, computed, "rgba(0,0,0,0)", name), ...hatching, ...group, showlegend: false },
    line(time_h, value, name, { color: COMPUTED_COLOUR, dash: "dash" }, { ...group, hovertemplate: COMPUTED_HOVER }),
    {
      ...points(uncertain, "Computed afterwards, uncertain", { color: COLOURS.warn, symbol: "diamond", size: 6 }),
      hoverinfo: "skip",
    },
  ];
}

function analyteTraces({ trend, compared, outlook, running, computed }, analyte) {
  const ages = trend.time_h;
  const estimates = trend.estimates[analyte];
  const assays = assaysOf(compared, analyte);
  const traces = computed ? computedTraces(computed) : [];
  if (outlook && running) {
    const { forecast } = outlook;
    traces.push({ ...band(forecast.time_h, forecast, "rgba(39,73,109,0.10)", "Forecast, 90 %"), showlegend: false });
    traces.push(...forecastLines(forecast));
  }
  if (estimates)
    traces.push(
      band(ages, estimates, "rgba(39,73,109,0.27)", "90 % interval"),
      line(ages, estimates.value, "Estimate"),
    );
  traces.push(
    points(
      assays.filter((each) => !each.held && !each.bound),
      "Assay",
      { line: { color: "#fff", width: 1 } },
    ),
  );
  traces.push(
    points(
      assays.filter((each) => each.bound),
      "Beyond the assay's range",
      { symbol: "circle-open" },
    ),
  );
  traces.push(
    points(
      assays.filter((each) => each.held),
      "Held assay",
      { symbol: "triangle-up", color: COLOURS.warn, size: 0.85 * rem() },
    ),
  );
  return traces;
}

/** A row of marks along the foot of the chart for the estimates that are uncertain, and one for the bad ones. */
function qualityMarks({ time_h, estimates }, analyte) {
  const levels = [
    [1, "Uncertain", COLOURS.warn, "triangle-up"],
    [2, "Bad", COLOURS.bad, "square"],
  ];
  return levels.map(([level, name, color, symbol]) => {
    const x = time_h.filter((_, row) => estimates[analyte]?.quality[row] === level);
    return {
      x,
      y: x.map(() => 0.015),
      name,
      yaxis: "y99",
      mode: "markers",
      marker: { color, symbol, size: 6 },
      hoverinfo: "name",
    };
  });
}

/** An overlaid batch's estimate and assays. One entry of the legend shows its style, and hides it in every panel. */
function overlayTraces({ id, name, trend, compared, style: { color, dash, symbol } }, analyte) {
  const label = escapeForPlotly(name);
  const group = { legendgroup: id, showlegend: false };
  const estimates = trend.estimates[analyte];
  const curve = line(estimates ? trend.time_h : [], estimates?.value ?? [], label, { color, dash, width: 1.4 }, group);
  const assays = { ...points(assaysOf(compared, analyte), label, { symbol, color, size: 7 }), ...group };
  const key = { ...curve, x: [null], y: [null], mode: "lines+markers", marker: assays.marker, showlegend: true };
  return [curve, assays, key];
}

/** A tag's line in this batch and in each overlaid one that has it in the same unit. */
function tagTraces({ trend, others }, tag, yaxis) {
  const draw = ({ time_h, tags }, name, style, legendgroup) =>
    line(time_h, tags[tag].value, escapeForPlotly(name), style, { yaxis, legendgroup, showlegend: false });
  const overlaid = others
    .filter((other) => other.trend.tags[tag]?.unit === trend.tags[tag].unit)
    .map(({ id, name, trend, style: { color, dash } }) =>
      draw(trend, `${tag}, ${name}`, { color, dash, width: 1.2 }, id),
    );
  return [...overlaid, draw(trend, tag, overlaid.length ? {} : { color: COLOURS.faint, width: 1.3 })];
}

/** Shading for gaps and filled stretches, and a vertical line for each addition and note that counts. */
function chartShapes({ trend, additions, notes }) {
  const fullHeight = { xref: "x", yref: "paper", y0: 0, y1: 1 };
  const label = (text) => ({
    text,
    textposition: "end",
    textangle: 0,
    yanchor: "top",
    xanchor: "left",
    font: { color: COLOURS.faint },
  });
  const verticalLine =
    (text) =>
    ({ time_h }) => ({
      ...fullHeight,
      type: "line",
      x0: time_h,
      x1: time_h,
      line: { color: "#868d95", width: 1, dash: "dot" },
      label: label(text),
    });
  const shade =
    (fillcolor, name) =>
    ([x0, x1], index) => ({
      ...fullHeight,
      type: "rect",
      x0,
      x1,
      fillcolor,
      line: { width: 0 },
      name,
      showlegend: !index,
    });
  return [
    ...trend.gaps.map(shade("rgba(179,22,27,0.10)", "No data")),
    ...trend.filled.map(shade("rgba(111,90,138,0.13)", "Filled in from history")),
    ...additions.filter((each) => each.counts).map(verticalLine("+")),
    ...notes.filter((each) => each.status === "valid" && each.time_h != null).map(verticalLine("✎")),
  ];
}

/** Draw an analyte and the chosen tags of a batch, with the batches in `data.others` overlaid. */
export function drawBatch(node, data, { analyte, unit, tags, range }) {
  const reference = data.outlook?.reference;
  const measured = [...analyteTraces(data, analyte), ...data.others.flatMap((other) => overlayTraces(other, analyte))];
  const traces = [
    ...(reference?.time_h.length
      ? [band(reference.time_h, reference, "rgba(120,128,136,0.16)", "Training batches, 90 %")]
      : []),
    ...measured,
    ...qualityMarks(data.trend, analyte),
  ];
  const total = MAIN_REM + tags.length * (TAG_REM + SPACE_REM);
  const top = [1 - MAIN_REM / total, 1];
  const layout = {
    height: (total + 5.5) * rem(),
    shapes: chartShapes(data),
    hovermode: "x unified",
    hoversubplots: "axis",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    uirevision: analyte,
    xaxis: axis("Batch age (h)", {
      anchor: "free",
      position: 0,
      hoverformat: ".2f",
      rangemode: "nonnegative",
      range: range && [...range],
      autorange: !range,
      uirevision: String(range),
    }),
    yaxis: axis(escapeForPlotly(`${analyte} (${unit})`), {
      domain: top,
      hoverformat: ".4~g",
      fixedrange: true,
      ...fittedTo(measured, range),
    }),
    yaxis99: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
  };
  tags.forEach((tag, index) => {
    const upper = top[0] - (index * (TAG_REM + SPACE_REM) + SPACE_REM) / total;
    const title = [tag, data.trend.tags[tag].unit].filter(Boolean).map(escapeForPlotly).join("<br>");
    const lines = tagTraces(data, tag, `y${index + 2}`);
    layout[`yaxis${index + 2}`] = axis(title, {
      domain: [Math.max(0, upper - TAG_REM / total), upper],
      nticks: 4,
      hoverformat: ".5~g",
      fixedrange: true,
      ...fittedTo(lines, range),
    });
    traces.push(...lines);
  });
  return plot(
    node,
    traces.filter((trace) => trace.x.length),
    layout,
  );
}
