// A small trend of one estimate over its batch so far.

import { h } from "./dom.js";

/** Split the row numbers of `values` into stretches that have no missing value. */
export function stretches(values) {
  const found = [[]];
  for (const [row, value] of values.entries()) {
    if (value == null) found.push([]);
    else found.at(-1).push(row);
  }
  return found.filter((rows) => rows.length);
}

/** An SVG of an estimate and its interval over batch age. Gaps stay open. */
export function sparkline(ages, trend, label) {
  const chart = h("svg", { viewBox: "0 0 100 30", preserveAspectRatio: "none", role: "img", "aria-label": label });
  const runs = stretches(trend?.value ?? []);
  if (!runs.length) return chart;
  const rows = runs.flat();
  const low = Math.min(...rows.map((row) => trend.lower[row]));
  const high = Math.max(...rows.map((row) => trend.upper[row]));
  const x = (row) => (100 * (ages[row] - ages[0])) / (ages.at(-1) - ages[0] || 1);
  const y = (value) => 29 - (28 * (value - low)) / (high - low || 1);
  const points = (run, series) => run.map((row) => `${x(row).toFixed(1)},${y(series[row]).toFixed(1)}`);
  for (const run of runs) {
    const band = [...points(run, trend.upper), ...points(run, trend.lower).reverse()];
    chart.append(
      h("polygon", { points: band.join(" ") }),
      h("polyline", { points: points(run, trend.value).join(" ") }),
    );
  }
  return chart;
}
