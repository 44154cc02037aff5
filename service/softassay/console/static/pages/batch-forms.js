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

export const endBatch = ({ name }) =>
  formDialog(
    `End ${name}`,
    [
      h("p", "Its estimates stop. You can correct the time later."),
      time("Harvest", "end", { hint: "If empty, the current time is used." }),
    ],
    "End the batch",
    ({ end, reason }) =>
      end ? send("PATCH", path`batches/${name}`, { end, reason }) : post(path`batches/${name}/end`),
  );

export function correctBatch(batch) {
  const before = {
    start: batch.start && formatForInput(batch.start),
    end: batch.end && formatForInput(batch.end),
    recipe: batch.recipe,
  };
  const fields = [
    batch.vessel && [
      time("Inoculation", "start", {
        value: before.start,
        hint: "Samples, results and additions that were given by age keep their age. The others keep their time.",
      }),
      time("Harvest", "end", { value: before.end }),
    ],
    optionalInput("Recipe", "recipe", { value: before.recipe }),
    reasonInput(batch.start_known && Boolean(batch.start)),
  ];
  // The fields hold whole minutes, so an unchanged one is not sent, unless it confirms a guessed start.
  const changed = ([key, value]) => value !== before[key] || (key === "start" && !batch.start_known);
  return formDialog(`Correct ${batch.name}`, fields, "Save", (values) =>
    send("PATCH", path`batches/${batch.name}`, Object.fromEntries(Object.entries(values).filter(changed))),
  );
}
