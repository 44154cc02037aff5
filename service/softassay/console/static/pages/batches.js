// All batches, running and past.

import { getAll } from "../api.js";
import { button, h, heading, table } from "../dom.js";
import { batchLink, formatAge, timeElement } from "../format.js";
import { hasRole } from "../state.js";
import { startBatch } from "./batch-forms.js";

const MAX_ROWS = 300;

function endOf(batch) {
  if (batch.end || batch.duration_h != null) return timeElement(batch.end);
  return batch.start ? "Running" : "Not inoculated";
}

export function show(page) {
  let batches;
  page.on("change", () => {
    batches = null;
  });
  const search = h("input", {
    type: "search",
    placeholder: "Find a batch, vessel or recipe",
    "aria-label": "Find a batch",
    oninput: () => list.reload(),
  });
  const matches = (batch) =>
    [batch.name, batch.vessel, batch.recipe].join(" ").toLowerCase().includes(search.value.trim().toLowerCase());
  const columns = {
    Batch: (batch) => batchLink(batch.name),
    Vessel: (batch) => batch.vessel ?? h("span.faint", "imported"),
    Recipe: (batch) => batch.recipe,
    Start: (batch) => timeElement(batch.start),
    End: endOf,
    "#Duration": (batch) => formatAge(batch.duration_h),
  };
  async function loadMatching() {
    batches ??= await getAll("batches");
    return batches.filter(matches);
  }
  const list = page.part(loadMatching, (found) => [
    table(
      columns,
      found.slice(0, MAX_ROWS),
      batches.length
        ? "No batch matches. Try fewer letters."
        : "There are no batches yet. Start one, or load past ones with: softassay import",
    ),
    found.length > MAX_ROWS &&
      h("p.faint", `These are the newest ${MAX_ROWS} of ${found.length}. Search to find older ones.`),
  ]);
  return [
    heading("h1", "Batches", search, hasRole("operator") && button("Start a batch", () => startBatch())),
    h("section.panel", list),
  ];
}
