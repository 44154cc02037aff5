// The lab: samples, results, and what waits for a decision.

import { get } from "../api.js";
import { emptyNote, h, panel, setContent, showMessage, table } from "../dom.js";
import { batchLink, formatAge, NO_VALUE, timeElement } from "../format.js";
import { oneAtATime } from "../page.js";
import { hasRole } from "../state.js";
import { resultForm } from "./lab-result-form.js";
import { getBatches, sampleForm, samplesTable, streamedBatches } from "./lab-samples.js";
import { uploadZone } from "./lab-upload.js";
import { resultActions, resultStatus, resultValue, withEstimates } from "./results.js";

const COLUMNS = {
  Batch: (assay) => batchLink(assay.batch),
  Sample: (assay) => assay.sample ?? NO_VALUE,
  "#Age": (assay) => formatAge(assay.time_h),
  Analyte: (assay) => assay.analyte,
  "#Result": resultValue,
  Status: resultStatus,
  "": resultActions,
  Sampled: (assay) => timeElement(assay.time),
  Entered: (assay) => [timeElement(assay.entered), ` by ${assay.entered_by}`],
};

/** The panels that log a sample and enter a result. Their lists follow the samples and batches. */
function entryPanels(page) {
  const results = resultForm();
  const samples = sampleForm(async (sample) => {
    await load();
    results.choose(sample);
  });
  async function load() {
    const [logged, batches] = await Promise.all([get("samples", { status: "valid", limit: 50 }), getBatches()]);
    samples.offer(batches);
    results.offer(logged.items, batches);
  }
  const reload = oneAtATime(() => load().catch((error) => showMessage(error.message)));
  page.on("change", reload);
  // A batch that the control system starts or ends is no change by a person.
  let running;
  page.onLive(() => {
    // On a slow link, a sample can be logged before the full list has come.
    if (!samples.elements.batch.length) samples.offer(streamedBatches());
    const before = running;
    running = streamedBatches()
      .map((each) => each.id)
      .join();
    if (running !== before) reload();
  });
  reload();
  return [panel("Log a sample", samples), panel("Enter a result", results)];
}

export function show(page) {
  let heldIds;
  async function loadWaiting() {
    const [held, undecided] = await Promise.all([
      get("assays", { held: true }),
      get("assays", { status: "undecided" }),
    ]);
    // A sensor may hold or release a result with any frame, and the latest results must say the same.
    const before = heldIds;
    heldIds = held.items.map((each) => each.id).join();
    if (heldIds !== before) recent.reload();
    return withEstimates([...held.items, ...undecided.items]);
  }
  const waiting = page.part(loadWaiting, (assays) =>
    table(
      COLUMNS,
      assays,
      "No result needs a decision. " +
        "A result that is far from the estimate is held here until you accept, correct or void it.",
    ),
  );
  page.every(2, waiting.reload);
  const batch = h("input", {
    type: "search",
    maxlength: 200,
    placeholder: "Find a batch, vessel or recipe",
    "aria-label": "Only these batches",
    oninput: () => Promise.all([recent.reload(), samples.reload()]),
  });
  const latest = () => ({ batch_search: batch.value.trim(), limit: batch.value.trim() ? 1000 : 50 });
  // The filter is part of each list's data, so that an empty list is drawn again when its cause changes.
  const filtered = (load, render) =>
    page.part(
      async () => ({ isFiltered: Boolean(batch.value.trim()), items: await load() }),
      ({ isFiltered, items }) =>
        isFiltered && !items.length ? emptyNote("No batch that matches has any. Try fewer letters.") : render(items),
    );
  const recent = filtered(
    async () => withEstimates((await get("assays", { order: "last-entered", ...latest() })).items),
    (assays) => table(COLUMNS, assays, "There are no results yet. Type one or drop a file above."),
  );
  const samples = filtered(async () => (await get("samples", latest())).items, samplesTable);
  const preview = h("div", { hidden: true });
  const showPreview = (...content) => {
    setContent(preview, content);
    preview.hidden = !content.length;
    preview.scrollIntoView({ block: "nearest" });
  };
  return [
    h("h1", "Lab"),
    hasRole("analyst")
      ? h(".columns", entryPanels(page), panel("Upload a file", uploadZone(showPreview)))
      : emptyNote("You need the analyst role to enter results. Ask an administrator for it."),
    preview,
    panel("Waiting for a decision", waiting),
    panel(h(".row", h("h2.grow.whole", "Latest results"), batch), recent),
    panel("Latest samples", samples),
  ];
}
