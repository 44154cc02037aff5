// A small trend of one estimate over its batch so far.

import { h } from "./dom.js";

/** Runs of row numbers in which `values` has no hole. */
export function stretches(values) {
  const found = [[]];
  values.forEach((value, row) => (value == null ? found.push([]) : found.at(-1).push(row)));
  return found.filter((rows) => rows.length);
}

export function sparkline(ages, trend, label) {
  const chart = h("svg", { viewBox: "0 0 100 30", preserveAspectRatio: "none", role: "img", "aria-label": label });
  const runs = stretches(trend?.value ?? []);
  if (!runs.length) return chart;
  const rows = runs.flat();
  const [low, high] = [Math.min(...rows.map((row) => trend.lower[row])), Math.max(...rows.map((row) => trend.upper[row]))];
  const x = (row) => (100 * (ages[row] - ages[0])) / (ages.at(-1) - ages[0] || 1);
  const points = (run, series) => run.map((row) => `${x(row).toFixed(1)},${(29 - (28 * (series[row] - low)) / (high - low || 1)).toFixed(1)}`);
  for (const run of runs) {
    const band = [...points(run, trend.upper), ...points(run, trend.lower).reverse()];
    chart.append(h("polygon", { points: band.join(" ") }), h("polyline", { points: points(run, trend.value).join(" ") }));
  }
  return chart;
}
