// What an operator enters about a batch.

import { path, post, send } from "../api.js";
import { h, say } from "../dom.js";
import { inZone, typed } from "../format.js";
import { ask, input, number, optional, reason, select } from "../forms.js";
import { state } from "../state.js";

const time = (label, name, attributes) => optional(inZone(label), name, { type: "datetime-local", ...attributes });
const decimal = { inputmode: "decimal" };

export const startBatch = (vessel) =>
  ask("Start a batch", [
    input("Batch name", "name"),
    select("Vessel", "vessel", state.plant.vessels, vessel),
    optional("Recipe", "recipe"),
    time("Inoculation", "start", { hint: "Empty means now." }),
  ], "Start", async (values) => {
    location.hash = path`#/batch/${(await post("batches", values)).name}`;
  });

export const endBatch = ({ name }) =>
  ask(`End ${name}`, [h("p", "Its estimates stop. You can correct the time later."), time("Harvest", "end", { hint: "Empty means now." })], "End the batch",
    ({ end }) => (end ? send("PATCH", path`batches/${name}`, { end }) : post(path`batches/${name}/end`)));

export function correctBatch(batch) {
  const before = { start: batch.start && typed(batch.start), end: batch.end && typed(batch.end), recipe: batch.recipe };
  const fields = [
    batch.vessel && [time("Inoculation", "start", { value: before.start }), time("Harvest", "end", { value: before.end })],
    optional("Recipe", "recipe", { value: before.recipe }),
    reason(batch.start_known && Boolean(batch.start)),
  ];
  // The fields hold whole minutes, so one that was left alone is not sent, unless it confirms a guess.
  const changed = ([key, value]) => value !== before[key] || (key === "start" && !batch.start_known);
  return ask(`Correct ${batch.name}`, fields, "Save", (values) =>
    send("PATCH", path`batches/${batch.name}`, Object.fromEntries(Object.entries(values).filter(changed))));
}

export function addAddition(batch) {
  const analytes = Object.entries(state.plant.analytes);
  return ask(`Addition to ${batch.name}`, [
    h(".fields",
      input("Volume (L)", "volume", { hint: "Negative for a withdrawal." }),
      optional("Broth before it (L)", "broth_volume", { ...decimal, hint: "Needed the first time." }),
      input("Batch age (h)", "time_h", { ...decimal, required: batch.duration_h != null, hint: batch.duration_h == null && "Empty means now." })),
    h("p.small.faint", "What the added liquid holds:"),
    h(".fields", analytes.map(([name, unit], index) => optional(`${name} (${unit})`, `analyte-${index}`, decimal))),
    optional("Note", "note"),
  ], "Add", async (values) => {
    const given = analytes.map(([name], index) => [name, number(values[`analyte-${index}`])]).filter(([, value]) => value != null);
    const numbers = Object.fromEntries(["volume", "broth_volume", "time_h"].map((key) => [key, number(values[key])]));
    await post(path`batches/${batch.name}/additions`, { ...numbers, concentrations: Object.fromEntries(given), note: values.note });
    say("Added.");
  });
}

export const voidAddition = (batch, addition) =>
  ask("Void this addition", reason(), "Void", (values) => post(path`batches/${batch.name}/additions/${addition.id}/void`, values));
