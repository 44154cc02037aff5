import { path, post } from "../api.js";
import { badge, button, h, qualityBadge, table } from "../dom.js";
import { formatAge, formatAmount, formatInterval, formatSigned, NO_VALUE, scaleOf, timeElement } from "../format.js";
import { formDialog, input, reasonInput } from "../forms.js";
import { hasRole } from "../state.js";
import { brothBefore, correctAddition, describeAddition } from "./batch-additions.js";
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

/** The table of a batch's notes and additions, newest first. What was replaced is in the audit trail. */
export function notesTable(batch, { notes, additions }) {
  const isNote = (row) => "text" in row;
  function entry(row) {
    const text = isNote(row) ? h("span.lines", row.text) : describeAddition(row);
    if (row.status === "void") return [h("s", text), " ", badge("Void"), " ", h("span.small.faint", row.reason)];
    if (row.outside) return [h("s", text), " ", badge(`Not counted: ${row.outside}`, "warn")];
    return [text, (row.original_id || row.changed_by) && h("span.small.faint", " (edited)")];
  }
  function actions(row) {
    const [kind, correct] = isNote(row) ? ["note", correctNote] : ["addition", correctAddition];
    const action = (label, run) => button(label, run, { name: `${label} the ${kind} at ${formatAge(row.time_h)}` });
    const withReason = (label) =>
      action(label, () =>
        formDialog(`${label} this ${kind}`, [h("p", entry(row)), reasonInput()], label, (values) =>
          post(path`batches/${batch.id}/${kind}s/${row.id}/${label.toLowerCase()}`, values),
        ),
      );
    if (row.status === "void") return withReason("Restore");
    return h(
      ".row",
      action("Correct", () => correct(batch, row)),
      withReason("Void"),
    );
  }
  return table(
    {
      "#Age": (row) => formatAge(row.time_h),
      Entry: entry,
      "#Broth before": (row) => !isNote(row) && brothBefore(row),
      By: (row) => row.entered_by,
      "": (row) => hasRole("operator") && (isNote(row) || !batch.discarded) && actions(row),
    },
    [...notes, ...additions.filter((each) => each.status !== "replaced")].sort((a, b) => a.time_h - b.time_h).reverse(),
    "There are no notes or additions yet.",
  );
}

const correctNote = (batch, note) =>
  formDialog(
    "Correct this note",
    [input("Note", "text", { value: note.text, maxlength: 2000 }), reasonInput()],
    "Correct",
    (values) => post(path`batches/${batch.id}/notes/${note.id}/correct`, values),
  );
