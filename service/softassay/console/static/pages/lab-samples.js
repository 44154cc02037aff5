// Logged samples: the form that logs one, and the table in which they are moved and voided.

import { get, path, post, send } from "../api.js";
import { button, h, showMessage, table } from "../dom.js";
import { batchLink, formatAge, formatForInput, historyLink, pluralise, timeElement, withTimeZone } from "../format.js";
import {
  checkbox,
  form,
  formDialog,
  input,
  optionalInput,
  parseNumber,
  reasonInput,
  select,
  setChoices,
} from "../forms.js";
import { hasRole, state } from "../state.js";

export const AFTER_FEED = "Drawn after a feed at the same time";

/** The running batches that the stream has told of. It does not know one whose vessel has sent nothing. */
export const streamedBatches = () =>
  [...state.vessels.values()].filter((each) => each.batch).map(({ name, batch }) => ({ ...batch, vessel: name }));

/** The batches that a sample can be from: those that run, then the latest others. */
export async function getBatches() {
  const { items } = await get("batches", { limit: 100 });
  // A long batch may not be among the latest.
  const others = streamedBatches().filter(({ id }) => !items.some((each) => each.id === id));
  const running = [...items, ...others].filter((each) => each.vessel && !each.end);
  running.sort((a, b) => a.vessel.localeCompare(b.vessel, "en", { numeric: true }));
  return [...running, ...items.filter((each) => !running.includes(each))];
}

function vesselChoice({ name, vessel, end }) {
  if (!vessel) return [name, `${name} (imported)`];
  return [name, end ? `${vessel} (${name}, ended)` : `${vessel} (${name})`];
}

export const describeSample = ({ batch, time_h, after_feed }) =>
  `${batch} at ${formatAge(time_h)}${after_feed ? ", after a feed" : ""}`;

/** The form that logs a sample. `offer` gives it the batches to choose from. */
export function sampleForm(logged) {
  const node = form(
    [
      h(".fields", select("Vessel", "batch", []), input("Sample id", "id", { hint: "As written on the tube." })),
      optionalInput(withTimeZone("Sampling time"), "time", {
        type: "datetime-local",
        hint: "If empty, the current time is used.",
      }),
      checkbox(AFTER_FEED, "after_feed"),
    ],
    "Log the sample",
    async (values) => {
      if (!values.batch) throw new Error("Choose the vessel. It is listed once a batch has been started in it.");
      const sample = await post("samples", { ...values, after_feed: Boolean(values.after_feed) });
      const { id, time, after_feed } = node.elements;
      id.value = "";
      time.value = "";
      after_feed.checked = false;
      showMessage(`Logged ${sample.id}: ${describeSample(sample)}.`);
      await logged(sample);
    },
  );
  node.offer = (batches) => setChoices(node.elements.batch, batches.filter((each) => each.vessel).map(vesselChoice));
  return node;
}

async function correctSample(sample) {
  const choices = (await getBatches()).map(vesselChoice);
  if (!choices.some(([name]) => name === sample.batch)) choices.push([sample.batch, sample.batch]);
  const shownTime = sample.time && formatForInput(sample.time);
  formDialog(
    `Correct or move sample ${sample.id}`,
    [
      h("p", `It is logged in ${describeSample(sample)}. Its results move with it.`),
      h(".fields", select("Vessel", "batch", choices, sample.batch), input("Sample id", "id", { value: sample.id })),
      optionalInput(withTimeZone("Sampling time"), "time", { type: "datetime-local", value: shownTime }),
      optionalInput("Or batch age (h)", "time_h", { inputmode: "decimal" }),
      checkbox(AFTER_FEED, "after_feed", sample.after_feed),
      reasonInput(),
    ],
    "Save",
    async ({ batch, id, time, time_h, after_feed, reason }) => {
      const change = { batch, id, reason, after_feed: Boolean(after_feed), time_h: parseNumber(time_h) };
      // The field holds whole minutes, so an unchanged time is not sent.
      if (time && time !== shownTime) {
        if (change.time_h != null) throw new Error("Change either the sampling time or the batch age, not both.");
        change.time = time;
      }
      const moved = await send("PATCH", path`samples/${sample.number}`, change);
      showMessage(`Sample ${moved.id} is in ${describeSample(moved)}, with ${pluralise(moved.results, "result")}.`);
    },
  );
}

const voidSample = (sample) =>
  formDialog(
    `Void sample ${sample.id}`,
    [h("p", `${describeSample(sample)}. This also voids its ${pluralise(sample.results, "result")}.`), reasonInput()],
    "Void",
    (values) => post(path`samples/${sample.number}/void`, values),
  );

function actions(sample) {
  const what = `sample ${sample.id} of ${sample.batch}`;
  return h(
    ".row",
    hasRole("analyst") &&
      sample.status !== "void" && [
        button("Correct or move", () => correctSample(sample), { name: `Correct or move ${what}` }),
        button("Void", () => voidSample(sample), { name: `Void ${what}` }),
      ],
    historyLink("sample", sample.number, `${sample.id} of ${sample.batch}`),
  );
}

const COLUMNS = {
  Sample: (sample) => (sample.status === "void" ? h("s", sample.id) : sample.id),
  Vessel: (sample) => sample.vessel ?? "Imported",
  Batch: (sample) => batchLink(sample.batch),
  "#Age": (sample) => formatAge(sample.time_h),
  Sampled: (sample) => [timeElement(sample.time), sample.after_feed && " after a feed"],
  Status: (sample) => (sample.status === "void" ? `void (${sample.void_reason})` : pluralise(sample.results, "result")),
  By: (sample) => sample.entered_by,
  "": actions,
};

export const samplesTable = (samples) => table(COLUMNS, samples, "No sample is logged yet.");
