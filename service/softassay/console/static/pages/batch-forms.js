// What an operator enters about a batch.

import { path, post, send } from "../api.js";
import { h, setContent, showMessage } from "../dom.js";
import { formatForInput, withTimeZone } from "../format.js";
import { checkbox, formDialog, input, optionalInput, parseNumber, reasonInput, select } from "../forms.js";
import { oneAtATime } from "../page.js";
import { state } from "../state.js";
import { conditionFields, getNeeded, typedConditions } from "./batch-conditions.js";

const time = (label, name, attributes) =>
  optionalInput(withTimeZone(label), name, { type: "datetime-local", ...attributes });
const decimal = { inputmode: "decimal" };
const LARGER_THAN_BROTH = /addition of (\S+) L is larger than the broth of (\S+) L/;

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

export function addAddition(batch) {
  const analytes = Object.entries(state.plant.analytes);
  const question = h("div");
  // A confirmation holds only for the volumes that were asked about.
  const withdrawQuestion = () => setContent(question);
  function ask(error) {
    const [, volume, broth] = error.message.match(LARGER_THAN_BROTH) ?? [];
    if (!volume) throw error;
    setContent(question, checkbox(`Yes, ${volume} L were added to ${broth} L of broth`, "confirm_volume"));
    throw new Error(
      "This addition is larger than the broth. Nothing is stored yet. " +
        "Check that both volumes are in litres, then correct them or tick the box.",
    );
  }
  return formDialog(
    `Addition to ${batch.name}`,
    [
      h(
        ".fields",
        { oninput: withdrawQuestion },
        input("Volume (L)", "volume", { hint: "Negative for a withdrawal." }),
        optionalInput("Broth volume (L)", "broth_volume", {
          ...decimal,
          hint: "Before this addition. Required the first time.",
        }),
        input("Batch age (h)", "time_h", {
          ...decimal,
          required: batch.duration_h != null,
          hint: batch.duration_h == null && "If empty, the current time is used.",
        }),
      ),
      h("p.small.faint", "Concentrations in the added liquid:"),
      h(
        ".fields",
        analytes.map(([name, unit], index) => optionalInput(`${name} (${unit})`, `analyte-${index}`, decimal)),
      ),
      optionalInput("Note", "note"),
      question,
    ],
    "Add",
    async (values) => {
      const given = analytes
        .map(([name], index) => [name, parseNumber(values[`analyte-${index}`])])
        .filter(([, value]) => value != null);
      const numbers = Object.fromEntries(
        ["volume", "broth_volume", "time_h"].map((key) => [key, parseNumber(values[key])]),
      );
      await post(path`batches/${batch.name}/additions`, {
        ...numbers,
        concentrations: Object.fromEntries(given),
        note: values.note,
        confirm_volume: Boolean(values.confirm_volume),
      }).catch(ask);
      showMessage("The addition is stored.");
    },
  );
}

export const voidAddition = (batch, addition) =>
  formDialog("Void this addition", reasonInput(), "Void", (values) =>
    post(path`batches/${batch.name}/additions/${addition.id}/void`, values),
  );
