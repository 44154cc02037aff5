// A version's validation report.

import { get, path } from "../api.js";
import { h, table } from "../dom.js";
import { formatAmount, formatNumber, formatSigned, NO_VALUE, pluralise } from "../format.js";
import { infoDialog } from "../forms.js";
import { axis, COLOURS, escapeForPlotly, plot, rem } from "../plot.js";
import { BANDS_EXPLAINED, drawModelBands } from "./spectra-chart.js";

/** A notice for each reason to doubt a model. */
export const warningNotices = (warnings) => warnings.map((text) => h("p.notice.small", text));

/** A condition with the values that the training batches had, as in "initial_glucose (2 to 10 g/L)". */
function describeCondition({ name, unit, words, low, high }) {
  if (words.length) return `${name} (${words.join(", ")})`;
  const highest = formatAmount(high, unit);
  return `${name} (${low === high ? highest : `${formatNumber(low)} to ${highest}`})`;
}

function verdict({ rmse, age_rmse }) {
  if (!age_rmse) return NO_VALUE;
  return rmse < age_rmse
    ? `${Math.round(100 * (1 - rmse / age_rmse))} % less error than age alone`
    : "No better than age alone";
}

/** A table of an analyte's error in each training batch, the largest first. */
function errorsByBatch({ name, unit, rmse, by_batch }) {
  const columns = {
    Batch: (row) => row.batch,
    "#Assays": (row) => row.assays,
    "#Error (RMSE)": (row) => formatAmount(row.rmse, unit, rmse),
    "#Mean of estimate minus assay": (row) => `${formatSigned(row.bias, rmse)} ${unit ?? ""}`,
  };
  return h(
    "section.stack",
    { "aria-label": `Error by batch of ${name}` },
    h("h3", `Error by batch: ${name}`),
    table(
      columns,
      by_batch.toSorted((a, b) => b.rmse - a.rmse),
      "An earlier release trained this version, and did not record it. Train the next version to see it.",
    ),
  );
}

/** What people had left out of the data that a version was trained on. */
const exclusionList = (excluded) =>
  h(
    "section.stack",
    { "aria-label": "Left out of training" },
    h("h3", "Left out of training"),
    h(
      "ul",
      excluded.map((text) => h("li", text)),
    ),
  );

/** Plot estimates against assays, with the line on which they would be equal. */
function parityPlot(node, { name, unit, points }) {
  const edges = [Math.min(...points.flat()), Math.max(...points.flat())];
  const label = escapeForPlotly(`${name}${unit ? ` (${unit})` : ""}`);
  return plot(
    node,
    [
      { x: edges, y: edges, mode: "lines", line: { color: "#868d95", width: 1 }, hoverinfo: "skip" },
      {
        x: points.map(([assay]) => assay),
        y: points.map(([, estimate]) => estimate),
        mode: "markers",
        marker: { color: COLOURS.trace, opacity: 0.6 },
        hoverinfo: "x+y",
      },
    ],
    { height: 18 * rem(), showlegend: false, xaxis: axis(`Assay: ${label}`), yaxis: axis("Estimate") },
  );
}

function describeSpectra({ lowest, highest, channels, spectra, standards }) {
  const sources = [spectra && pluralise(spectra, "spectrum", "spectra"), standards && pluralise(standards, "standard")];
  const range = [lowest, highest].map((edge) => formatNumber(edge, edge, 4)).join(" to ");
  return `${range}, in ${channels} channels; calibrated on ${sources.filter(Boolean).join(" and ")}`;
}

/** How the errors in the report were found. */
function validationMethod({ batches }) {
  if (!batches.length) return "Each standard was estimated by a fit that left it out. No batch has tested this model.";
  const parts = batches.length > 1 ? "Each training batch" : "Each part of the one training batch";
  return (
    `${parts} was estimated by a fit that left it out, without lab correction. ` +
    "The settings were tuned on the same batches, so the error on a new batch may be a little larger."
  );
}

/** Open a dialog with the validation report of a model version. */
export async function showReport({ name, version, card, warnings, excluded, created_by, sha256 }) {
  const rows = card.analytes.map((each) => ({ ...each, ...card.validation[each.name] }));
  const charts = rows.map((row) => h("div", { role: "img", "aria-label": `Estimates against assays of ${row.name}` }));
  const bands = h("div", { role: "img", "aria-label": "The typical spectrum, and the bands that the model uses" });
  const inputs = [
    ...(card.spectra ? ["spectra"] : []),
    ...card.inputs.map((each) => each.name),
    ...(card.uses_age ? ["batch age"] : []),
  ];
  const fact = (label, text) => h("p.small", h("strong", `${label}: `), text);
  const dialog = infoDialog(
    `${name} version ${version}`,
    [
      warningNotices(warnings),
      h("p", validationMethod(card)),
      table(
        {
          Analyte: (row) => row.name,
          "#Assays": (row) => row.assays,
          "#Error (RMSE)": (row) => formatAmount(row.rmse, row.unit),
          ...(card.batches.length > 0 && {
            "#Error from batch age alone": (row) => formatAmount(row.age_rmse, row.unit),
            Verdict: verdict,
          }),
        },
        rows,
      ),
      h(".fields.plots", charts),
      card.spectra &&
        h("section.stack", h("h3", "Typical spectrum and bands"), bands, h("p.small.faint", BANDS_EXPLAINED)),
      card.batches.length > 0 && rows.map(errorsByBatch),
      excluded.length > 0 && exclusionList(excluded),
      h(
        "div",
        fact("Method", card.method),
        fact("Inputs", inputs.join(", ")),
        card.spectra && fact("Spectra", describeSpectra(card.spectra)),
        card.inputs.filter((each) => each.formula).map((each) => fact(each.name, each.formula.text)),
        fact("Conditions", card.conditions.map(describeCondition).join(", ") || "none"),
        fact("Batches", card.batches.toSorted().join(", ") || "none"),
        card.recipes.length > 0 && fact("Recipes", card.recipes.join(", ")),
        fact("Stored by", created_by),
        fact("SHA-256", sha256),
      ),
    ],
    true,
  );
  dialog.addEventListener("close", () => {
    for (const chart of [...charts, bands]) window.Plotly?.purge(chart);
  });
  await Promise.all(rows.map((row, index) => parityPlot(charts[index], row)));
  if (card.spectra) await drawModelBands(bands, await get(path`models/${name}/versions/${version}/bands`));
}
