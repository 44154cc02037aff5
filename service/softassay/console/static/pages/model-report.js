// A version's validation report.

import { h, table } from "../dom.js";
import { amount, NOTHING } from "../format.js";
import { tell } from "../forms.js";
import { axis, COLOURS, plain, plot, rem } from "../plot.js";

function verdict({ rmse, age_rmse }) {
  if (!age_rmse) return NOTHING;
  return rmse < age_rmse ? `${Math.round(100 * (1 - rmse / age_rmse))} % less error than age alone` : "No better than age alone";
}

function parity(node, { name, unit, points }) {
  const edges = [Math.min(...points.flat()), Math.max(...points.flat())];
  const of = plain(`${name}${unit ? ` (${unit})` : ""}`);
  return plot(node, [
    { x: edges, y: edges, mode: "lines", line: { color: "#868d95", width: 1 }, hoverinfo: "skip" },
    { x: points.map(([assay]) => assay), y: points.map(([, estimate]) => estimate), mode: "markers", marker: { color: COLOURS.trace, opacity: 0.6 }, hoverinfo: "x+y" },
  ], { height: 18 * rem(), showlegend: false, xaxis: axis(`Assay: ${of}`), yaxis: axis("Estimate") });
}

export async function report({ name, version, card, created_by, sha256 }) {
  const rows = card.analytes.map((each) => ({ ...each, ...card.validation[each.name] }));
  const charts = rows.map((row) => h("div", { role: "img", "aria-label": `Estimates against assays of ${row.name}` }));
  const fact = (label, text) => h("p.small", h("strong", `${label}: `), text);
  const dialog = tell(`${name} version ${version}`, [
    h("p", "Each training batch was estimated while left out, without the lab's help. Settings were tuned on the same batches, so a new batch may fare a little worse."),
    table({
      Analyte: (row) => row.name, "#Assays": (row) => row.assays, "#Error (RMSE)": (row) => amount(row.rmse, row.unit),
      "#From age alone": (row) => amount(row.age_rmse, row.unit), Verdict: verdict,
    }, rows),
    h(".fields", charts),
    h("div",
      fact("Method", card.method), fact("Inputs", [...card.inputs.map((each) => each.name), ...(card.uses_age ? ["batch age"] : [])].join(", ")),
      fact("Batches", card.batches.toSorted().join(", ")), card.recipes.length > 0 && fact("Recipes", card.recipes.join(", ")),
      fact("Stored by", created_by), fact("SHA-256", sha256)),
  ], true);
  dialog.addEventListener("close", () => charts.forEach((chart) => window.Plotly?.purge(chart)));
  await Promise.all(rows.map((row, index) => parity(charts[index], row)));
}
