// The review's tables. `actions` has `show(batch, name)` and `exclude(batch, proposal)`; both take a batch's name.

import { button, h, table } from "../dom.js";
import { countBatches, formatAge, formatAmount, NO_VALUE, pluralise, timeElement } from "../format.js";
import { undoExclusion } from "./batch-exclusions.js";

const usedCount = (assays) => assays.filter((assay) => !assay.left_out).length;

export function summary({ batches, findings }) {
  const assays = batches.flatMap((batch) => batch.assays);
  const verdict = findings.length ? pluralise(findings.length, "finding") : "Nothing looks wrong";
  return `Training would use ${usedCount(assays)} of ${assays.length} assays in ${countBatches(batches.length)}. ${verdict}.`;
}

/** The assay that training uses at an age, if there is one. */
const usedAssay = (review, batch, analyte, time_h) =>
  review.batches
    .find(({ name }) => name === batch)
    .assays.find((each) => each.analyte === analyte && each.time_h === time_h && !each.left_out);

/** What to exclude so that a finding does no harm, or nothing if training leaves that out anyway. */
function remedy(review, { kind, batch, tags, analytes, from_h, to_h }) {
  if (!batch || !["copy", "duplicate", "constant", "drift", "residual"].includes(kind)) return;
  if (from_h == null) return { kind: "batch" };
  if (tags.length) return { kind: "tag", tag: tags[0], from_h, to_h };
  const assay = usedAssay(review, batch, analytes[0], from_h);
  if (!assay) return;
  return from_h === to_h ? { kind: "assay", assay } : { kind: "time", from_h, to_h };
}

export function findingsTable(review, actions) {
  function buttons(finding) {
    const { batch, tags, analytes, text } = finding;
    const proposal = remedy(review, finding);
    const about = `${batch ?? "all batches"}, ${text}`;
    return h(
      ".row",
      button("Show", () => actions.show(batch, tags[0] ?? analytes[0]), { name: `Show: ${about}` }),
      proposal && button("Exclude", () => actions.exclude(batch, proposal), { name: `Exclude: ${about}` }),
    );
  }
  return table({ Batch: (row) => row.batch ?? "All", Finding: (row) => row.text, "": buttons }, review.findings);
}

export function exclusionsTable(exclusions) {
  const undo = (row) =>
    button("Undo", () => undoExclusion(row), { name: `Undo excluding ${row.batch}, ${row.description}` });
  const columns = {
    Batch: (row) => row.batch,
    Excluded: (row) => row.description,
    Reason: (row) => row.reason,
    By: (row) => [`${row.entered_by}, `, timeElement(row.entered)],
    "": undo,
  };
  return table(columns, exclusions, "Nothing is excluded.");
}

/** A table of assays beside their estimates. */
export function assaysTable(review, assays, actions) {
  const unitOf = (row) => review.analytes.find(({ name }) => name === row.analyte).unit;
  function buttons({ batch, analyte, time_h }) {
    const assay = usedAssay(review, batch, analyte, time_h);
    const about = `${analyte} of ${batch} at ${formatAge(time_h)}`;
    return h(
      ".row",
      button("Show", () => actions.show(batch, analyte), { name: `Show ${about}` }),
      assay && button("Exclude", () => actions.exclude(batch, { kind: "assay", assay }), { name: `Exclude ${about}` }),
    );
  }
  const columns = {
    Batch: (row) => row.batch,
    Analyte: (row) => row.analyte,
    "#Age": (row) => formatAge(row.time_h),
    "#Assay": (row) => formatAmount(row.value, unitOf(row)),
    "#Estimate": (row) => formatAmount(row.estimate, unitOf(row)),
    Use: (row) => (row.left_out ? `Left out (${row.left_out})` : "Used"),
    "": buttons,
  };
  return table(columns, assays, "There are none.");
}

export function batchesTable({ batches, findings, left_out }) {
  const rows = [
    ...batches.map(({ name, end_h, assays }) => ({
      name,
      end_h,
      use: `${usedCount(assays)} of ${pluralise(assays.length, "assay")} used`,
      findings: findings.filter(({ batch }) => batch === name).length,
    })),
    ...Object.entries(left_out).map(([name, why]) => ({ name, use: `Not used (${why})`, findings: NO_VALUE })),
  ];
  const columns = {
    Batch: (row) => row.name,
    "#Length": (row) => formatAge(row.end_h),
    "#Findings": (row) => row.findings,
    Use: (row) => row.use,
  };
  return table(columns, rows);
}
