// All batches, running and past.

import { all } from "../api.js";
import { button, h, heading, table } from "../dom.js";
import { age, batchLink, when } from "../format.js";
import { may } from "../state.js";
import { startBatch } from "./batch-forms.js";

const SHOWN = 300;

export function show(page) {
  let batches;
  page.on("change", () => (batches = null));
  const search = h("input", { type: "search", placeholder: "Find a batch, vessel or recipe", "aria-label": "Find a batch", oninput: () => list.reload() });
  const matches = (batch) => [batch.name, batch.vessel, batch.recipe].join(" ").toLowerCase().includes(search.value.trim().toLowerCase());
  const columns = {
    Batch: (batch) => batchLink(batch.name),
    Vessel: (batch) => batch.vessel ?? h("span.faint", "imported"),
    Recipe: (batch) => batch.recipe,
    Start: (batch) => when(batch.start),
    End: (batch) => (batch.end || batch.duration_h != null ? when(batch.end) : batch.start ? "Running" : "Not inoculated"),
    "#Duration": (batch) => age(batch.duration_h),
  };
  const list = page.part(async () => (batches ??= await all("batches")).filter(matches), (found) => [
    table(columns, found.slice(0, SHOWN), batches.length ? "No batch matches. Try fewer letters." : "There are no batches yet. Start one, or load past ones with: softassay import"),
    found.length > SHOWN && h("p.faint", `These are the newest ${SHOWN} of ${found.length}. Search to find older ones.`),
  ]);
  return [heading("h1", "Batches", search, may("operator") && button("Start a batch", () => startBatch())), h("section.panel", list)];
}
