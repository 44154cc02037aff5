// What a person is asked about a batch: when it was inoculated, and whether it is really two. Splitting and merging.

import { get, getAll, path, post, send } from "../api.js";
import { button, h, showMessage } from "../dom.js";
import { formatForInput, timeElement, withTimeZone } from "../format.js";
import { formDialog, infoDialog, input, optionalInput, reasonInput } from "../forms.js";
import { hasRole } from "../state.js";

const timeInput = (label, name, attributes) =>
  input(withTimeZone(label), name, { type: "datetime-local", ...attributes });
const getBatch = (name) => get(path`batches/${name}`);

export const describeOutages = (batch) =>
  batch.open_outages.map(({ after, until }) =>
    h("p", "There was no data from ", timeElement(after), " to ", timeElement(until), "."),
  );

async function enterInoculation(name) {
  const batch = await getBatch(name);
  const hint = batch.start
    ? "This time is a guess. Correct it, or save it if it is right."
    : "The batch's age counts from this time. Estimates begin with the next frame.";
  formDialog(
    `Inoculation of ${name}`,
    timeInput("Inoculation", "start", { value: batch.start && formatForInput(batch.start), hint }),
    "Save",
    (values) => send("PATCH", path`batches/${batch.id}`, values),
  );
}

async function confirmBatch(name) {
  const batch = await getBatch(name);
  formDialog(
    `Confirm that ${name} is one batch`,
    [
      describeOutages(batch),
      h("p", "Confirm only if the same broth stayed in the vessel. You can still split the batch later."),
      reasonInput(false),
    ],
    "Confirm",
    (values) => post(path`batches/${batch.id}/confirm`, values),
  );
}

/** Go to the batch that a split or merge has made. Notices stay on the screen until the person has read them. */
function showOutcome(batch, message, notices = []) {
  const showNotices = () =>
    infoDialog(
      "Check the additions",
      notices.map((each) => h("p", each)),
    );
  // A change of page closes all dialogs, so this one opens after it.
  if (notices.length) addEventListener("hashchange", showNotices, { once: true });
  location.hash = path`#/batch/${batch.name}`;
  showMessage(message);
}

export async function splitBatch(name) {
  const batch = await getBatch(name);
  const lastFrame = batch.open_outages[0]?.after;
  formDialog(
    `Split ${name}`,
    [
      describeOutages(batch),
      h("p", "Assays, additions, samples and notes go with their time. To undo a split, merge the two batches."),
      timeInput("End of the first batch", "end", { value: lastFrame && formatForInput(lastFrame) }),
      timeInput("Inoculation of the second batch", "start"),
      optionalInput("Name of the second batch", "name", { hint: "If empty, a number is added to the batch's id." }),
      optionalInput("Recipe of the second batch", "recipe", { value: batch.recipe }),
      reasonInput(),
    ],
    "Split",
    async (values) => {
      const { second, notices } = await post(path`batches/${batch.id}/split`, values);
      showOutcome(second, `${name} is split. This is the second batch.`, notices);
    },
  );
}

export async function mergeBatch(batch) {
  const newestFirst = await getAll("batches", { vessel: batch.vessel });
  const previous = newestFirst[newestFirst.findIndex((each) => each.id === batch.id) + 1];
  if (!previous) throw new Error(`${batch.name} is the first batch in ${batch.vessel}, so it cannot be merged.`);
  formDialog(
    `Merge ${batch.name} into ${previous.name}`,
    [
      h(
        "p",
        `${batch.name} becomes a part of ${previous.name}, with its assays, additions, samples and notes. `,
        "Its age then counts from ",
        timeElement(previous.start),
        ". To undo this, split the batch.",
      ),
      reasonInput(),
    ],
    "Merge",
    async (values) => {
      const merged = await post(path`batches/${batch.id}/merge`, { ...values, into: previous.id });
      showOutcome(merged, `${batch.name} is now a part of ${merged.name}.`);
    },
  );
}

export const inoculationButton = (name) =>
  hasRole("operator") &&
  button("Enter the inoculation", () => enterInoculation(name), { name: `Enter the inoculation of ${name}` });

export const outageButtons = (name) =>
  hasRole("operator") && [
    button("It is one batch", () => confirmBatch(name), { name: `It is one batch: ${name}` }),
    button("Split the batch", () => splitBatch(name), { name: `Split the batch ${name}` }),
  ];

/** The buttons that answer an alarm about a batch. Other alarms have none. */
export function answerButtons({ kind, batch }) {
  if (kind === "inoculation") return inoculationButton(batch);
  return kind === "outage" && outageButtons(batch);
}
