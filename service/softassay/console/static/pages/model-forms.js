// Training, uploading and deploying a model.

import { all, post } from "../api.js";
import { h, say } from "../dom.js";
import { counted } from "../format.js";
import { ask, check, checks, input, optional, select } from "../forms.js";
import { state } from "../state.js";

function chooseBatches(name, plan, analytes) {
  const unusable = Object.entries(plan.left_out);
  ask(`Train ${name}`, [
    h("p", `It will estimate ${plan.analytes.join(", ")}. Where an earlier version is live, the new one starts in shadow.`),
    select("Method", "method", state.plant.methods, plan.method),
    checks("Batches", "batch", plan.batches),
    optional("Reason for leaving batches out", "reason"),
    unusable.length > 0 && h("details.small", h("summary", `${counted(unusable.length, "batch", "batches")} cannot be used`), unusable.map(([batch, why]) => h("p", `${batch}: ${why}`))),
    checks("Inputs", "input", plan.inputs),
  ], "Start training", async ({ method, reason }, data) => {
    const dropped = plan.batches.filter((batch) => !data.getAll("batch").includes(batch));
    if (dropped.length && !reason) throw new Error(`Give a reason for leaving out ${dropped.join(", ")}.`);
    if (!data.has("input")) throw new Error("Tick at least one input.");
    await post("trainings", { name, method, analytes, inputs: data.getAll("input"), leave_out: Object.fromEntries(dropped.map((batch) => [batch, reason])) });
  });
}

export async function train() {
  const names = [...new Set((await all("models")).map((model) => model.name))];
  const fresh = h(".stack", input("Name of the new model", "fresh", { required: false }), checks("Analytes", "analyte", Object.keys(state.plant.analytes)));
  const which = select("Model", "name", [...names.map((name) => [name, `The next version of ${name}`]), ["", "A new model"]]);
  const adapt = () => (fresh.hidden = Boolean(which.querySelector("select").value));
  which.addEventListener("change", adapt);
  adapt();
  ask("Train a model", [which, fresh], "Choose batches", async (values, data) => {
    const [name, analytes] = [values.name ?? values.fresh, values.name ? undefined : data.getAll("analyte")];
    if (!name) throw new Error("Give the new model a name.");
    chooseBatches(name, await post("trainings/preview", { name, analytes }), analytes);
  });
}

export const upload = () =>
  ask("Upload a model", [input("File", "file", { type: "file", hint: "From: softassay train" }), input("Name", "name", { hint: "A known name gets its next version." })], "Upload",
    async (_, data) => {
      const stored = await post("models", data);
      say(`Stored ${stored.name} version ${stored.version}. It runs nowhere until you deploy it.`);
    });

export function deploy({ name, version, card }) {
  const variables = [...card.inputs, ...card.analytes];
  const dialog = ask(`Deploy ${name} version ${version}`, [
    h("p", "It is live unless another sensor already estimates its analytes; then it runs in shadow."),
    checks("Vessels", "vessel", state.plant.vessels, []),
    h("details", h("summary", "The plant's names, where they differ"), h(".fields", variables.map((each, index) => optional(each.name, `bound-${index}`)))),
    check("Units that cannot be checked do agree", "confirm_units"),
  ], "Deploy", async (values, data) => {
    if (!data.has("vessel")) throw new Error("Tick at least one vessel.");
    const bindings = Object.fromEntries(variables.map((each, index) => [each.name, values[`bound-${index}`]]).filter(([, tag]) => tag));
    for (const box of dialog.querySelectorAll("[name=vessel]:checked")) {
      const sensor = await post("sensors", { model: name, version, vessel: box.value, bindings, confirm_units: Boolean(values.confirm_units) });
      box.checked = false;
      say(`Deployed on ${sensor.vessel}, ${sensor.mode}.`);
    }
  });
}
