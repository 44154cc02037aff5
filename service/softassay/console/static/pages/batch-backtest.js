// A model that is run over the batch afterwards: its control, and its panel apart from what was shown live.

import { get } from "../api.js";
import { button, emptyNote, h, heading, qualityBadge, table, updateContent } from "../dom.js";
import { formatAge, formatAmount, formatInterval, formatSigned, pluralise, scaleOf } from "../format.js";
import { oneAtATime } from "../page.js";
import { chooseRun, describeRun, formatShare, shownRuns } from "./batches-backtest.js";

function pairTable({ analyte, unit, pairs }) {
  const scale = (row) => (row.estimate == null ? row.assay : scaleOf(row));
  const columns = {
    "#Age": (row) => formatAge(row.time_h),
    "#Assay": (row) => formatAmount(row.assay, unit, scale(row)),
    "#Computed afterwards": (row) => formatAmount(row.estimate, unit, scale(row)),
    "#90 % interval": formatInterval,
    "#Error": (row) => formatSigned(row.error, scale(row)),
    Quality: (row) => qualityBadge(row.quality),
    Reason: (row) => row.reason,
  };
  return table(columns, [...pairs].reverse(), `There is no ${analyte} result to compare it with.`);
}

function panelContent(result, analyte) {
  if (result.problem) return h("p.notice", `Not run: ${result.problem}.`);
  const found = result.analytes.find((each) => each.analyte === analyte);
  if (!found) return emptyNote(`This model estimates only ${result.analytes.map((each) => each.analyte).join(", ")}.`);
  const score = `The RMSE on ${pluralise(found.scored, "assay")} is ${formatAmount(found.rmse, found.unit)}`;
  return [
    result.trained_on &&
      h("p.notice", "The model was trained on this batch, so its error here is smaller than a new batch would show."),
    found.scored > 0 && h("p", `${score}, and ${formatShare(found.coverage)} of them lie inside the interval.`),
    pairTable(found),
  ];
}

/** The button that runs a model over the batch, and the panel of its result. `onChange` draws the page again. */
export function backtestControl(page, batchId, onChange) {
  const panel = h("section.panel.stack", { "aria-label": "Computed afterwards", hidden: true });
  let result;
  // While a result is computed again, its curve is gone and its panel is faded, but the page keeps its layout.
  let isOutdated = false;

  const compute = oneAtATime(async () => {
    const query = shownRuns.get(batchId);
    isOutdated = true;
    onChange();
    if (!query) return;
    const failed = (error) => ({ ...query, analytes: [], problem: error.message.replace(/\.$/, "") });
    const found = await get("backtest", { ...query, batch: batchId }).catch(failed);
    if (query !== shownRuns.get(batchId)) return;
    [result, isOutdated] = [found, false];
    onChange();
  });

  async function choose(query) {
    if (query) shownRuns.set(batchId, query);
    else shownRuns.delete(batchId);
    result = undefined;
    onChange();
    compute();
  }

  /** Show the panel for an analyte, and return that analyte's curve for the chart, if there is one. */
  function show(analyte) {
    const query = shownRuns.get(batchId);
    panel.hidden = !query;
    panel.ariaBusy = String(isOutdated);
    panel.style.opacity = result && isOutdated ? 0.4 : 1;
    updateContent(panel, [query, result, analyte], () => [
      heading(
        "h2",
        "Computed afterwards",
        button("Remove", () => choose(null), { name: "Remove what was computed afterwards" }),
      ),
      query && h("p.faint", `By ${describeRun(query)}. These estimates were not shown live, and are not stored.`),
      result ? panelContent(result, analyte) : emptyNote("Computing…"),
    ]);
    const curve = !isOutdated && result?.analytes.find((each) => each.analyte === analyte);
    return curve && { ...result, ...curve };
  }

  page.on("change", () => shownRuns.has(batchId) && compute());
  if (shownRuns.has(batchId)) queueMicrotask(compute);
  const runButton = button("Run a model", () => chooseRun("Run a model over this batch", choose));
  return { runButton, panel, show };
}
