// What an operator enters about a batch.

import { path, post, send } from "../api.js";
import { h, setContent } from "../dom.js";
import { formatForInput, withTimeZone } from "../format.js";
import { formDialog, input, optionalInput, reasonInput, select } from "../forms.js";
import { oneAtATime } from "../page.js";
import { state } from "../state.js";
import { conditionFields, getNeeded, typedConditions } from "./batch-conditions.js";

const time = (label, name, attributes) =>
  optionalInput(withTimeZone(label), name, { type: "datetime-local", ...attributes });

export function startBatch(vessel) {
  const conditions = conditionFields();
  const problem = h("p.error");
  const vesselChoice = select("Vessel", "vessel", state.plant.vessels, vessel);
  const offerConditions = oneAtATime(async () => {
    const { vessel, recipe } = dialog.querySelector("form").elements;
    try {
      conditions.offer(await getNeeded(vessel.value, recipe.value));
      setContent(problem);
    } catch (error) {
      setContent(problem, `The conditions that the sensors need cannot be shown. ${error.message}`);
    }
  });
  vesselChoice.addEventListener("change", offerConditions);
  const dialog = formDialog(
    "Start a batch",
    [
      input("Batch name", "name"),
      h(".fields", vesselChoice, optionalInput("Recipe", "recipe", { oninput: offerConditions })),
      time("Inoculation", "start", { hint: "If empty, the current time is used." }),
      h("div", h("h3", "Conditions"), h("p.small.faint", "You can also enter or correct them later."), problem),
      conditions.node,
    ],
    "Start",
    async ({ name, vessel, recipe, start }, data) => {
      const started = await post("batches", { name, vessel, recipe, start, conditions: typedConditions(data) });
      location.hash = path`#/batch/${started.name}`;
    },
  );
  return offerConditions();
}

/** Change a batch, and follow it to its new address if that gives it another name. */
async function changeBatch(batch, method, action, body) {
  const changed = await send(method, path`batches/${batch.id}` + action, body);
  if (changed.name !== batch.name) location.replace(path`#/batch/${changed.name}`);
}

export const endBatch = (batch) =>
  formDialog(
    `End ${batch.name}`,
    [
      h("p", "Its estimates stop. You can correct the time later, or reopen the batch."),
      time("Harvest", "end", { hint: "If empty, the current time is used." }),
    ],
    "End the batch",
    ({ end, reason }) => (end ? changeBatch(batch, "PATCH", "", { end, reason }) : changeBatch(batch, "POST", "/end")),
  );

export const reopenBatch = (batch) =>
  formDialog(
    `Reopen ${batch.name}`,
    [
      h("p", "It runs again, with the readings that came since its end. Its estimates go on with the next frame."),
      reasonInput(),
    ],
    "Reopen",
    (values) => changeBatch(batch, "POST", "/reopen", values),
  );

export const discardBatch = (batch) =>
  formDialog(
    `Discard ${batch.name}`,
    [
      h("p", "Its name and its time in the vessel become free. It takes no more results, and is not trained on."),
      h("p", "Nothing is deleted, and you can restore it. To stop a real run, end the batch instead."),
      reasonInput(),
    ],
    "Discard",
    (values) => changeBatch(batch, "POST", "/discard", values),
  );

export const restoreBatch = (batch) =>
  formDialog(
    `Restore ${batch.discarded.name}`,
    [input("Batch name", "name", { value: batch.discarded.name }), reasonInput()],
    "Restore",
    (values) => changeBatch(batch, "POST", "/restore", values),
  );

export function correctBatch(batch) {
  const before = {
    name: batch.name,
    vessel: batch.vessel,
    start: batch.start && formatForInput(batch.start),
    end: batch.end && formatForInput(batch.end),
    recipe: batch.recipe,
  };
  // The batch's own vessel may have left plant.toml.
  const vessels = [...new Set([...state.plant.vessels, batch.vessel])];
  const fields = [
    input("Batch name", "name", { value: before.name }),
    batch.vessel && [
      select(
        "Vessel",
        "vessel",
        vessels,
        before.vessel,
        "The batch shows that vessel's readings, and keeps its results.",
      ),
      time("Inoculation", "start", {
        value: before.start,
        required: Boolean(before.start),
        hint: "Samples, results and additions that were given by age keep their age. The others keep their time.",
      }),
      time("Harvest", "end", { value: before.end, hint: "If empty, the batch is running." }),
    ],
    optionalInput("Recipe", "recipe", { value: before.recipe }),
    reasonInput(batch.start_known && Boolean(batch.start)),
  ];
  // The fields hold whole minutes, so an unchanged one is not sent, unless it confirms a guessed start.
  const changed = ([key, value]) => value !== before[key] || (key === "start" && !batch.start_known);
  return formDialog(`Correct ${batch.name}`, fields, "Save", (values) =>
    changeBatch(batch, "PATCH", "", Object.fromEntries(Object.entries(values).filter(changed))),
  );
}
