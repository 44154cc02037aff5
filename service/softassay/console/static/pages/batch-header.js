// The top of a batch's page: its facts and what can be done with it.

import { apiUrl, path } from "../api.js";
import { badge, button, h } from "../dom.js";
import { formatAge, timeElement } from "../format.js";
import { infoDialog } from "../forms.js";
import { hasRole } from "../state.js";
import { excludeBatch } from "./batch-exclusions.js";
import { correctBatch, discardBatch, endBatch, reopenBatch, restoreBatch } from "./batch-forms.js";
import { describeOutages, mergeBatch, outageButtons, splitBatch } from "./batch-questions.js";

const reportUrl = ({ id }) => apiUrl(path`batches/${id}/report`);

function exportBatch({ id, name }, probes) {
  const file = (part, format, probe) =>
    h(
      "a.button",
      { href: apiUrl(path`batches/${id}/${part}`, { format, probe }), download: `${name} ${probe ?? part}.${format}` },
      format.toUpperCase(),
    );
  const parts = [
    ["estimates", "Estimates"],
    ["comparison", "Assays beside estimates"],
    ["frames", "Tags"],
  ];
  infoDialog(`Export ${name}`, [
    parts.map(([part, title]) => h(".row", h("span.grow", title), file(part, "csv"), file(part, "xlsx"))),
    probes.map((probe) => h(".row", h("span.grow", `Spectra of ${probe}`), file("spectra", "csv", probe))),
    h(".row", h("span.grow", "Conditions"), file("conditions", "csv")),
    h(
      ".row",
      h("span.grow", "Report"),
      h("a.button", { href: reportUrl({ id }), download: `${name} report.html` }, "HTML"),
    ),
  ]);
}

function corrections(batch) {
  const open = !batch.end && batch.duration_h == null;
  return [
    button(open && !batch.start ? "Enter the start" : "Correct", () => correctBatch(batch)),
    open && button("End the batch", () => endBatch(batch)),
    !open && batch.vessel && button("Reopen", () => reopenBatch(batch)),
    batch.vessel && batch.start && button("Split", () => splitBatch(batch.name)),
    batch.vessel && button("Merge", () => mergeBatch(batch), { name: "Merge into the batch before" }),
    button("Discard", () => discardBatch(batch)),
  ];
}

function title(batch, probes) {
  const facts = [
    batch.vessel ?? "Imported",
    batch.recipe && ` · ${batch.recipe}`,
    batch.start && [" · inoculated ", timeElement(batch.start)],
    batch.end && [" · ended ", timeElement(batch.end)],
    batch.duration_h != null && ` · ${formatAge(batch.duration_h)}`,
  ];
  return h(
    ".row",
    h("h1", batch.name),
    h("span.faint.grow", facts, " ", !batch.start_known && badge("The start is a guess: correct it", "warn")),
    hasRole("operator") && !batch.discarded && corrections(batch),
    hasRole("engineer") &&
      !batch.discarded &&
      button("Leave out", () => excludeBatch(batch), { name: "Leave out of training" }),
    h("a.button", { href: reportUrl(batch), target: "_blank" }, "Report"),
    h("a.button", { href: path`#/audit/batch-${batch.id}` }, "History"),
    button("Export", () => exportBatch(batch, probes())),
  );
}

const outageQuestion = (batch) =>
  batch.open_outages.length > 0 &&
  h(
    ".row.panel",
    badge("This may be two batches", "warn"),
    h(".grow", describeOutages(batch)),
    outageButtons(batch.name),
  );

const discardedNotice = (batch) =>
  h(
    ".row.panel",
    badge("Discarded", "warn"),
    h("p.grow", `This was batch ${batch.discarded.name}. Reason: ${batch.discarded.reason}`),
    hasRole("operator") && button("Restore", () => restoreBatch(batch)),
  );

/** `probes` gives the names of the probes, once they are known. */
export const headerContent = (batch, probes) => [
  title(batch, probes),
  batch.discarded ? discardedNotice(batch) : outageQuestion(batch),
];
