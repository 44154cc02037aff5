// All batches, running and past.

import { get } from "../api.js";
import { button, h, heading, table } from "../dom.js";
import { batchLink, formatAge, timeElement } from "../format.js";
import { checkbox } from "../forms.js";
import { hasRole } from "../state.js";
import { getExclusions } from "./batch-exclusions.js";
import { startBatch } from "./batch-forms.js";
import { importButton, importPage } from "./batch-import.js";

const MAX_ROWS = 300;
// A batch that the control system starts or ends is no change by a person, so no event tells of it.
const RELOAD_S = 3;

function endOf(batch) {
  if (batch.end || batch.duration_h != null) return timeElement(batch.end);
  if (batch.discarded) return "Discarded";
  return batch.start ? "Running" : "Not inoculated";
}

function remark(batch, exclusions) {
  if (batch.discarded) return `Discarded: ${batch.discarded.reason}`;
  const reasons = exclusions.filter((each) => each.batch === batch.name).map((each) => each.reason);
  return reasons.length > 0 && `Left out of training: ${reasons.join("; ")}`;
}

function whenEmpty({ search, discarded }) {
  if (search) return `No ${discarded ? "discarded " : ""}batch matches. Try fewer letters.`;
  if (discarded) return "No batch is discarded.";
  return "There are no batches yet. Start one, or have an engineer import past ones.";
}

function batchTable({ filters, items, next, exclusions }) {
  const columns = {
    Batch: (batch) => batchLink(batch.name),
    Vessel: (batch) => batch.vessel ?? h("span.faint", "imported"),
    Recipe: (batch) => batch.recipe,
    Start: (batch) => timeElement(batch.start),
    End: endOf,
    "#Duration": (batch) => formatAge(batch.duration_h),
    Remark: (batch) => remark(batch, exclusions),
  };
  return [
    table(columns, items, whenEmpty(filters)),
    next != null && h("p.faint", `These are the newest ${MAX_ROWS}. Search to find older ones.`),
  ];
}

export function show(page, argument) {
  if (argument === "import") return importPage();
  const search = h("input", {
    type: "search",
    maxlength: 200,
    placeholder: "Find a batch, vessel or recipe",
    "aria-label": "Find a batch",
    oninput: () => list.reload(),
  });
  const discarded = checkbox("Discarded batches", "discarded");
  discarded.addEventListener("change", () => list.reload());
  async function load() {
    const filters = { search: search.value.trim(), discarded: discarded.control.checked };
    const [found, exclusions] = await Promise.all([get("batches", { ...filters, limit: MAX_ROWS }), getExclusions()]);
    return { filters, ...found, exclusions };
  }
  const list = page.part(load, batchTable);
  page.every(RELOAD_S, list.reload);
  return [
    heading(
      "h1",
      "Batches",
      discarded,
      search,
      hasRole("engineer") && importButton(),
      hasRole("operator") && button("Start a batch", () => startBatch()),
    ),
    h("section.panel", list),
  ];
}
