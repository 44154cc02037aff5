// Plotly, loaded when the first chart is needed.

import { h } from "./dom.js";

export const COLOURS = { trace: "#27496d", ink: "#1c2126", faint: "#565e66", warn: "#c98700", bad: "#b3161b" };

/** How overlaid batches are told apart. Each differs in line and marker too, and none has an alarm's colour. */
export const OVERLAY_STYLES = [
  { color: "#7b3f9e", dash: "solid", symbol: "square-open" },
  { color: "#00857a", dash: "dash", symbol: "triangle-up-open" },
  { color: "#8a5a2b", dash: "dot", symbol: "diamond-open" },
  { color: "#2f8fdd", dash: "dashdot", symbol: "cross-open" },
  { color: "#c7529c", dash: "longdash", symbol: "triangle-down-open" },
  { color: "#6b8e12", dash: "longdashdot", symbol: "x-open" },
  { color: "#1c2126", dash: "2px,6px", symbol: "star-open" },
  { color: "#8f86d9", dash: "14px,3px,2px,3px,2px,3px", symbol: "hexagon-open" },
];
/** The share of the values' span that is left free above and below them. */
const RANGE_MARGIN = 0.06;

let loading;

/** Load Plotly once. After a failure, the next call tries again. */
export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The chart library did not load. Reload the page."));
    };
    document.head.append(h("script", { src: "static/plotly/plotly.min.js", onload: resolve, onerror }));
  });
  return loading;
}

/** Escape a user's text, because Plotly interprets some markup, and placeholders in hover texts. */
export const escapeForPlotly = (text) => text.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

/** The size of 1 rem in pixels. */
export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
export const axis = (title, more) => ({
  title: { text: title, standoff: 6 },
  gridcolor: "#e1e3e6",
  linecolor: "#c3c7cc",
  zeroline: false,
  automargin: true,
  ...more,
});

/** The values of a trace between two values of x, with those at which its line crosses either. */
function valuesBetween({ x, y, mode }, edges) {
  const values = y.filter((value, row) => value != null && x[row] >= edges[0] && x[row] <= edges[1]);
  if (mode === "markers") return values;
  for (let row = 1; row < x.length; row++) {
    if (y[row - 1] == null || y[row] == null) continue;
    for (const edge of edges) {
      const share = (edge - x[row - 1]) / (x[row] - x[row - 1]);
      if (share > 0 && share < 1) values.push(y[row - 1] + share * (y[row] - y[row - 1]));
    }
  }
  return values;
}

/** Settings that fit a value axis to what `traces` show within `range`. Plotly itself fits it to all their points. */
export function fittedTo(traces, range) {
  const values = range ? traces.flatMap((trace) => valuesBetween(trace, range)) : [];
  if (!values.length) return { autorange: true };
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = RANGE_MARGIN * (high - low || Math.abs(high) || 1);
  return { autorange: false, range: [low - margin, high + margin] };
}

/** Draw or update a chart in the console's style. */
export async function plot(node, traces, layout) {
  await loadPlotly();
  const font = { family: getComputedStyle(document.body).fontFamily, size: 0.85 * rem(), color: COLOURS.ink };
  const defaults = {
    font,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "#fbfbfc",
    margin: { l: 4.5 * rem(), r: 10, t: 10, b: 10 },
  };
  // After a resize, Plotly takes its height from the node.
  node.style.height = `${layout.height}px`;
  await Plotly.react(
    node,
    traces,
    { ...defaults, ...layout },
    { displayModeBar: false, responsive: true, showTips: false, doubleClick: "autosize" },
  );
}
