// The lab: samples, results, and what waits for a decision.

import { get, path, post } from "../api.js";
import { badge, button, empty, fill, h, panel, refill, say, table } from "../dom.js";
import { age, batchLink, inZone, result, when } from "../format.js";
import { ask, check, form, input, number, optional, options, reason, select } from "../forms.js";
import { may, state } from "../state.js";
import { uploader } from "./lab-upload.js";

/** "1.25", "1,25" or "<0.1". */
function measured(text) {
  const [, bound, digits] = text.match(/^\s*([<>])?(.*)$/);
  return { bound, value: number(digits) };
}

/** Renew a list's choices without losing the one made. */
const offer = (list, choices) => refill(list, choices, () => options(choices, list.value));

function sampleForm(page, logged) {
  const node = form([
    h(".fields", select("Vessel", "vessel", []), input("Sample id", "id", { hint: "As on the tube." })),
    optional(inZone("Drawn"), "time", { type: "datetime-local", hint: "Empty means now." }),
  ], "Log the sample", async (values) => {
    if (!values.vessel) throw new Error("No batch is running, so there is nothing to sample.");
    const sample = await post("samples", values);
    node.elements.id.value = node.elements.time.value = "";
    say(`Logged ${sample.id}: ${sample.batch} at ${age(sample.time_h)}.`);
    await logged(sample.id);
  });
  page.live(() => offer(node.elements.vessel, [...state.vessels.values()].filter((each) => each.batch).map((each) => [each.name, `${each.name} (${each.batch.name})`])));
  return node;
}

function resultForm(page) {
  const analytes = Object.entries(state.plant.analytes).map(([name, unit]) => [name, `${name} (${unit})`]);
  const drawn = h(".fields", optional("Batch age (h)", "time_h", { inputmode: "decimal" }), optional(inZone("Or drawn"), "time", { type: "datetime-local" }));
  let samples = [];
  const node = form([
    select("From", "from", []), drawn,
    h(".fields", select("Analyte", "analyte", analytes), input("Result", "value", { autofocus: true })),
    check("Drawn after a feed at the same time", "after_feed"),
  ], "Enter", async (values) => {
    if (!values.from) throw new Error("There is no batch yet. Start one first.");
    const sample = samples.find((each) => `sample ${each.id}` === values.from);
    const place = sample ? { batch: sample.batch, time_h: sample.time_h } : { batch: values.from.slice("batch ".length), time_h: number(values.time_h), time: values.time };
    if (place.time_h == null && !place.time) throw new Error("Say when the sample was drawn: its batch age, or the time.");
    const assay = await post("assays", { ...place, analyte: values.analyte, after_feed: Boolean(values.after_feed), ...measured(values.value) });
    say(`Stored ${assay.analyte} ${result(assay)} for ${assay.batch} at ${age(assay.time_h)}.`);
    const { analyte, value } = node.elements;
    analyte.selectedIndex = (analyte.selectedIndex + 1) % analyte.length;
    value.value = "";
    value.focus();
  });
  const { from } = node.elements;
  const adapt = () => (drawn.hidden = from.value.startsWith("sample "));
  from.addEventListener("change", adapt);
  node.load = async (chosen) => {
    const [logged, batches] = await Promise.all([get("samples", { limit: 50 }), get("batches", { limit: 100 })]);
    samples = logged.items;
    const names = new Set([...[...state.vessels.values()].map((each) => each.batch?.name), ...batches.items.map((each) => each.name)].filter(Boolean));
    offer(from, [
      ...samples.map((each) => [`sample ${each.id}`, `Sample ${each.id}: ${each.batch} at ${age(each.time_h)}${each.results ? "" : ", no result yet"}`]),
      ...[...names].map((name) => [`batch ${name}`, `Batch ${name}`]),
    ]);
    if (chosen) from.value = `sample ${chosen}`;
    adapt();
  };
  const reload = () => node.load().catch((error) => say(error.message));
  page.on("change", reload);
  reload();
  return node;
}

function actions(assay) {
  if (!may("analyst") || !["valid", "undecided"].includes(assay.status)) return null;
  const what = `${assay.analyte} of ${assay.batch} at ${age(assay.time_h)}`;
  const { batch, analyte, time_h } = assay;
  const correct = () => ask(`Correct ${what}`, [h("p", `It is ${result(assay)}. The original is kept.`), input(`Right result (${state.plant.analytes[analyte]})`, "value"), reason()], "Correct",
    async (values) => post("assays", { batch, analyte, time_h, reason: values.reason, ...measured(values.value) }));
  const discard = () => ask(`Void ${what}`, reason(), "Void", (values) => post(path`assays/${assay.id}/void`, values));
  return h(".row",
    assay.held && button("Accept", () => post(path`assays/${assay.id}/accept`), { name: `Accept ${what}` }),
    button("Correct", correct, { name: `Correct ${what}` }), button("Void", discard, { name: `Void ${what}` }));
}

function status(assay) {
  if (assay.held) return [badge("held", "warn"), " far from the estimate"];
  if (assay.status === "undecided") return [badge("undecided", "warn"), ` replicates differ: ${assay.replicates.map(([value]) => value).join(", ")}`];
  return [assay.accepted && assay.status === "valid" ? "accepted" : assay.status, assay.reason && ` (${assay.reason})`];
}

const COLUMNS = {
  Batch: (assay) => batchLink(assay.batch),
  "#Age": (assay) => age(assay.time_h),
  Analyte: (assay) => assay.analyte,
  "#Result": (assay) => (["replaced", "void"].includes(assay.status) ? h("s", result(assay)) : result(assay)),
  Status: status,
  Entered: (assay) => [when(assay.entered), ` by ${assay.entered_by}`],
  "": actions,
};

export function show(page) {
  const waiting = page.part(
    async () => (await Promise.all([get("assays", { held: true }), get("assays", { status: "undecided" })])).flatMap((each) => each.items),
    (assays) => table(COLUMNS, assays, "Nothing waits. A result that is far from the estimate is held here until you accept, correct or void it."));
  page.every(2, waiting.reload);
  const batch = h("input", { type: "search", placeholder: "A batch's name, then Enter", "aria-label": "Only this batch", onchange: () => recent.reload() });
  const recent = page.part(() => get("assays", { order: "last-entered", batch: batch.value.trim(), limit: batch.value ? 1000 : 50 }),
    ({ items }) => table(COLUMNS, items, "There are no results yet. Type one or drop a file above."));
  const preview = h("div", { hidden: true });
  const showPreview = (...content) => {
    fill(preview, content).hidden = !content.length;
    preview.scrollIntoView({ block: "nearest" });
  };
  const entry = may("analyst") && resultForm(page);
  return [
    h("h1", "Lab"),
    entry
      ? h(".columns", panel("Log a sample", sampleForm(page, entry.load)), panel("Enter a result", entry), panel("Upload a file", uploader(showPreview)))
      : empty("Entering results needs the role analyst. An administrator can give it."),
    preview,
    panel("Waiting for a decision", waiting),
    panel(h(".row", h("h2.grow", "Latest results"), batch), recent),
  ];
}
