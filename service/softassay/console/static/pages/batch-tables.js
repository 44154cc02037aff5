import { button, h, qualityBadge, table } from "../dom.js";
import { formatAge, formatAmount, formatInterval, formatSigned, NO_VALUE, scaleOf, timeElement } from "../format.js";
import { hasRole } from "../state.js";
import { voidAddition } from "./batch-additions.js";
import { resultActions, resultStatus, resultValue } from "./results.js";

/** The table of results, newest first, each beside the estimate of the live sensor if there was one. */
export function comparisonTable({ results, compared }, analyte) {
  const pairs = new Map();
  for (const pair of compared) if (pair.live || !pairs.has(pair.assay_id)) pairs.set(pair.assay_id, pair);
  const rows = results.filter((each) => each.analyte === analyte).reverse();
  const live = (show) => (assay) => (pairs.get(assay.id)?.live ? show(pairs.get(assay.id)) : NO_VALUE);
  // A pair has the result in the estimate's unit.
  function value(assay) {
    const pair = pairs.get(assay.id);
    return resultValue(pair ? { ...assay, value: pair.assay, unit: pair.unit } : assay);
  }
  return table(
    {
      "#Age": (assay) => formatAge(assay.time_h),
      Sampled: (assay) => timeElement(assay.time),
      Sample: (assay) => assay.sample ?? NO_VALUE,
      "#Assay": value,
      "#Estimate": live((row) => formatAmount(row.estimate, row.unit, scaleOf(row))),
      "#90 % interval": live(formatInterval),
      "#Error": live((row) => formatSigned(row.error, scaleOf(row))),
      Quality: live((row) => qualityBadge(row.quality)),
      Model: live((row) => `${row.model} v${row.version}`),
      Status: resultStatus,
      "": resultActions,
    },
    rows,
    `There is no ${analyte} result yet. Analysts enter them on the Lab page.`,
  );
}

/** The table of a batch's notes and additions, newest first. */
export function notesTable(batch, { notes, additions }) {
  const describe = ({ volume, concentrations, units, note }) =>
    [
      volume < 0 ? `Withdrew ${-volume} L` : `Added ${volume} L`,
      ...Object.entries(concentrations).map(
        ([name, value]) => `${name} ${Number(value.toPrecision(6))} ${units[name]}`,
      ),
      note,
    ]
      .filter(Boolean)
      .join(", ");
  function entry(row) {
    if (row.text) return h("span.lines", row.text);
    return row.status === "void" ? [h("s", describe(row)), " void"] : describe(row);
  }
  return table(
    {
      "#Age": (row) => formatAge(row.time_h),
      Entry: entry,
      By: (row) => row.entered_by,
      "": (row) => row.status === "valid" && hasRole("operator") && button("Void", () => voidAddition(batch, row)),
    },
    [...notes, ...additions].sort((a, b) => b.time_h - a.time_h),
    "There are no notes or additions yet.",
  );
}
