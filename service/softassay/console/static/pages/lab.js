// The lab: samples, results, and what waits for a decision.

import { get, path, post } from "../api.js";
import { badge, button, emptyNote, h, panel, setContent, showMessage, table, updateContent } from "../dom.js";
import { batchLink, formatAge, formatAssay, timeElement, withTimeZone } from "../format.js";
import {
  checkbox,
  form,
  formDialog,
  input,
  optionalInput,
  options,
  parseNumber,
  reasonInput,
  select,
} from "../forms.js";
import { hasRole, state } from "../state.js";
import { uploadZone } from "./lab-upload.js";

/** Read a typed result such as "1.25", "1,25" or "<0.1". */
function parseResult(text) {
  const [, bound, digits] = text.match(/^\s*([<>])?(.*)$/);
  return { bound, value: parseNumber(digits) };
}

/** Replace the choices of a list, keeping the selected one. */
const setChoices = (list, choices) => updateContent(list, choices, () => options(choices, list.value));

function sampleForm(page, logged) {
  const node = form(
    [
      h(".fields", select("Vessel", "vessel", []), input("Sample id", "id", { hint: "As written on the tube." })),
      optionalInput(withTimeZone("Sampling time"), "time", {
        type: "datetime-local",
        hint: "If empty, the current time is used.",
      }),
    ],
    "Log the sample",
    async (values) => {
      if (!values.vessel) throw new Error("No batch is running, so there is nothing to sample.");
      const sample = await post("samples", values);
      node.elements.id.value = "";
      node.elements.time.value = "";
      showMessage(`Logged ${sample.id}: ${sample.batch} at ${formatAge(sample.time_h)}.`);
      await logged(sample.id);
    },
  );
  page.onLive(() => {
    const running = [...state.vessels.values()].filter((each) => each.batch);
    setChoices(
      node.elements.vessel,
      running.map((each) => [each.name, `${each.name} (${each.batch.name})`]),
    );
  });
  return node;
}

function resultForm(page) {
  const analytes = Object.entries(state.plant.analytes).map(([name, unit]) => [name, `${name} (${unit})`]);
  const timeFields = h(
    ".fields",
    optionalInput("Batch age (h)", "time_h", { inputmode: "decimal" }),
    optionalInput(withTimeZone("Or sampling time"), "time", { type: "datetime-local" }),
  );
  let samples = [];
  const node = form(
    [
      select("From", "from", []),
      timeFields,
      h(".fields", select("Analyte", "analyte", analytes), input("Result", "value", { autofocus: true })),
      checkbox("The sample was drawn after an addition at the same time", "after_feed"),
    ],
    "Enter",
    async (values) => {
      if (!values.from) throw new Error("There is no batch yet. Start one first.");
      const sample = samples.find((each) => `sample ${each.id}` === values.from);
      const place = sample
        ? { batch: sample.batch, time_h: sample.time_h }
        : { batch: values.from.slice("batch ".length), time_h: parseNumber(values.time_h), time: values.time };
      if (place.time_h == null && !place.time)
        throw new Error("Say when the sample was drawn: its batch age, or the time.");
      const assay = await post("assays", {
        ...place,
        analyte: values.analyte,
        after_feed: Boolean(values.after_feed),
        ...parseResult(values.value),
      });
      showMessage(`Stored ${assay.analyte} ${formatAssay(assay)} for ${assay.batch} at ${formatAge(assay.time_h)}.`);
      const { analyte, value } = node.elements;
      analyte.selectedIndex = (analyte.selectedIndex + 1) % analyte.length;
      value.value = "";
      value.focus();
    },
  );
  const { from } = node.elements;
  function showOrHideTime() {
    timeFields.hidden = from.value.startsWith("sample ");
  }
  from.addEventListener("change", showOrHideTime);
  node.load = async (chosen) => {
    const [logged, batches] = await Promise.all([get("samples", { limit: 50 }), get("batches", { limit: 100 })]);
    samples = logged.items;
    const running = [...state.vessels.values()].filter((each) => each.batch).map((each) => each.batch.name);
    const names = new Set([...running, ...batches.items.map((each) => each.name)]);
    setChoices(from, [
      ...samples.map((each) => [
        `sample ${each.id}`,
        `Sample ${each.id}: ${each.batch} at ${formatAge(each.time_h)}${each.results ? "" : ", no result yet"}`,
      ]),
      ...[...names].map((name) => [`batch ${name}`, `Batch ${name}`]),
    ]);
    if (chosen) from.value = `sample ${chosen}`;
    showOrHideTime();
  };
  const reload = () => node.load().catch((error) => showMessage(error.message));
  page.on("change", reload);
  reload();
  return node;
}

function actions(assay) {
  if (!hasRole("analyst") || !["valid", "undecided"].includes(assay.status)) return null;
  const what = `${assay.analyte} of ${assay.batch} at ${formatAge(assay.time_h)}`;
  const { batch, analyte, time_h } = assay;
  const correct = () =>
    formDialog(
      `Correct ${what}`,
      [
        h("p", `The stored result is ${formatAssay(assay)}. It stays on record.`),
        input(`Corrected result (${state.plant.analytes[analyte]})`, "value"),
        reasonInput(),
      ],
      "Correct",
      async (values) => post("assays", { batch, analyte, time_h, reason: values.reason, ...parseResult(values.value) }),
    );
  const voidAssay = () =>
    formDialog(`Void ${what}`, reasonInput(), "Void", (values) => post(path`assays/${assay.id}/void`, values));
  return h(
    ".row",
    assay.held && button("Accept", () => post(path`assays/${assay.id}/accept`), { name: `Accept ${what}` }),
    // An analyte that plant.toml no longer has takes no new results.
    Object.hasOwn(state.plant.analytes, analyte) && button("Correct", correct, { name: `Correct ${what}` }),
    button("Void", voidAssay, { name: `Void ${what}` }),
  );
}

function status(assay) {
  if (assay.held) return [badge("held", "warn"), " far from the estimate"];
  if (assay.status === "undecided")
    return [badge("undecided", "warn"), ` replicates differ: ${assay.replicates.map(([value]) => value).join(", ")}`];
  return [assay.accepted && assay.status === "valid" ? "accepted" : assay.status, assay.reason && ` (${assay.reason})`];
}

const COLUMNS = {
  Batch: (assay) => batchLink(assay.batch),
  "#Age": (assay) => formatAge(assay.time_h),
  Analyte: (assay) => assay.analyte,
  "#Result": (assay) => (["replaced", "void"].includes(assay.status) ? h("s", formatAssay(assay)) : formatAssay(assay)),
  Status: status,
  Entered: (assay) => [timeElement(assay.entered), ` by ${assay.entered_by}`],
  "": actions,
};

export function show(page) {
  async function loadWaiting() {
    const [held, undecided] = await Promise.all([
      get("assays", { held: true }),
      get("assays", { status: "undecided" }),
    ]);
    return [...held.items, ...undecided.items];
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
    placeholder: "Type a batch, then press Enter",
    "aria-label": "Only this batch",
    onchange: () => recent.reload(),
  });
  const recent = page.part(
    () => get("assays", { order: "last-entered", batch: batch.value.trim(), limit: batch.value ? 1000 : 50 }),
    ({ items }) => table(COLUMNS, items, "There are no results yet. Type one or drop a file above."),
  );
  const preview = h("div", { hidden: true });
  const showPreview = (...content) => {
    setContent(preview, content);
    preview.hidden = !content.length;
    preview.scrollIntoView({ block: "nearest" });
  };
  const entry = hasRole("analyst") && resultForm(page);
  return [
    h("h1", "Lab"),
    entry
      ? h(
          ".columns",
          panel("Log a sample", sampleForm(page, entry.load)),
          panel("Enter a result", entry),
          panel("Upload a file", uploadZone(showPreview)),
        )
      : emptyNote("You need the analyst role to enter results. Ask an administrator for it."),
    preview,
    panel("Waiting for a decision", waiting),
    panel(h(".row", h("h2.grow", "Latest results"), batch), recent),
  ];
}
