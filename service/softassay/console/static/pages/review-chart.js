// The review's chart: one tag or analyte in all batches, with one batch in front and its exclusions shaded.

import { h } from "../dom.js";
import { axis, COLOURS, escapeForPlotly, plot, rem } from "../plot.js";

const OTHER_BATCHES = "#b4bac1";
const SHADE = "rgba(28, 33, 38, 0.13)";

/** The points of a batch's curve. That of an analyte joins the assays that are used. */
function pointsOf(batch, name) {
  const { time_h, tags } = batch.curves;
  if (Object.hasOwn(tags, name)) return time_h.map((x, row) => ({ x, y: tags[name][row], batch }));
  return assayPoints(batch, name).filter(({ assay }) => !assay.left_out);
}

const assayPoints = (batch, name) =>
  batch.assays
    .filter((each) => each.analyte === name)
    .map((assay) => ({ x: assay.time_h, y: assay.value, batch, assay }));

function hoverText({ x, y, batch, assay }) {
  if (y == null) return "";
  const value = Number((assay?.value ?? y).toPrecision(4));
  const why = assay?.left_out ? `, left out (${assay.left_out})` : "";
  return escapeForPlotly(`${batch.name} at ${x.toFixed(1)} h: ${value}${why}`);
}

/** The lines to draw, each with its points and its style. */
function linesOf(review, batch, name) {
  const isAnalyte = review.analytes.some((each) => each.name === name);
  const mode = isAnalyte ? "lines+markers" : "lines";
  // One trace for all other batches is much quicker than one for each. An empty point parts them.
  const others = review.batches.filter((each) => each !== batch).flatMap((each) => [...pointsOf(each, name), {}]);
  const own = pointsOf(batch, name);
  const lines = [
    { points: others, name: "Other batches", mode, line: { color: OTHER_BATCHES, width: 1 }, marker: { size: 4 } },
    { points: own, name: escapeForPlotly(batch.name), mode, line: { color: COLOURS.trace }, marker: { size: 8 } },
  ];
  if (!isAnalyte) return lines;
  // A slip can be a hundred times too high, which would flatten the curves. It is drawn at their edge.
  const values = [...others, ...own].map(({ y }) => y).filter((y) => y != null);
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const leftOut = assayPoints(batch, name)
    .filter(({ assay }) => assay.left_out)
    .map((point) => ({ ...point, y: values.length ? Math.min(Math.max(point.y, low), high) : point.y }));
  const marker = { color: COLOURS.ink, symbol: "x-thin-open", size: 11, line: { width: 2 } };
  return [...lines, { points: leftOut, name: "Left out", mode: "markers", marker }];
}

const shadedStretches = (review, batch, name) =>
  review.exclusions
    .filter(
      (each) => each.batch === batch.name && (each.kind === "time" || (each.kind === "tag" && each.name === name)),
    )
    .map(({ from_h, to_h }, index) => ({
      type: "rect",
      x0: from_h ?? 0,
      x1: Math.min(to_h ?? Infinity, batch.end_h),
      yref: "paper",
      y0: 0,
      y1: 1,
      fillcolor: SHADE,
      line: { width: 0 },
      layer: "below",
      name: "Excluded",
      showlegend: index === 0,
    }));

/** A chart that calls `onClick` with the point that was clicked, and `onDrag` with the two ages of a dragged stretch. */
export function reviewChart(onClick, onDrag) {
  const node = h("div", { role: "img" });
  let lines, shown, listening;

  function listen() {
    listening = true;
    node.on("plotly_click", ({ points: [{ curveNumber, pointIndex }] }) =>
      onClick(lines[curveNumber].points[pointIndex]),
    );
    node.on("plotly_selected", (selection) => {
      if (!selection?.range) return;
      const [first, last] = selection.range.x.toSorted((a, b) => a - b);
      // Drawing again takes Plotly's own outline of the selection away.
      draw(...shown).then(() => onDrag(first, last));
    });
  }

  /** Draw `variable` with `batch` in front. If `zooming`, a drag zooms in. */
  async function draw(review, batch, variable, zooming) {
    shown = [review, batch, variable, zooming];
    lines = linesOf(review, batch, variable.name);
    node.ariaLabel = `${variable.name} of all batches, with ${batch.name} in front`;
    const traces = lines.map(({ points, ...style }) => ({
      x: points.map(({ x }) => x ?? null),
      y: points.map(({ y }) => y ?? null),
      text: points.map(hoverText),
      hoverinfo: "text",
      selectedpoints: null,
      ...style,
    }));
    const range = node.layout?.xaxis.autorange === false ? node.layout.xaxis.range : undefined;
    await plot(node, traces, {
      height: 20 * rem(),
      xaxis: axis("Batch age (h)", { range, autorange: !range }),
      yaxis: axis(escapeForPlotly(variable.name + (variable.unit ? ` (${variable.unit})` : "")), { fixedrange: true }),
      shapes: shadedStretches(review, batch, variable.name),
      selections: [],
      dragmode: zooming ? "zoom" : "select",
      selectdirection: "h",
      hovermode: "closest",
      showlegend: true,
      legend: { orientation: "h", y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    });
    if (!listening) listen();
  }

  return { node, draw };
}
