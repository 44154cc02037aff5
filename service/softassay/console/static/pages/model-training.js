// The dialogs that start a training.

import { getAll, post } from "../api.js";
import { h } from "../dom.js";
import { pluralise } from "../format.js";
import { checkboxGroup, formDialog, input, optionalInput, select } from "../forms.js";
import { state } from "../state.js";

function chooseBatches(name, plan, analytes) {
  const unusable = Object.entries(plan.left_out);
  const conditions = Object.entries(plan.conditions).map(
    ([condition, count]) => `${condition} (${count} of ${plan.batches.length} batches)`,
  );
  formDialog(
    `Train ${name}`,
    [
      h(
        "p",
        `It will estimate ${plan.analytes.join(", ")}. ` +
          "On vessels where an earlier version is live, the new one starts in shadow.",
      ),
      select("Method", "method", state.plant.methods, plan.method),
      checkboxGroup("Batches", "batch", plan.batches),
      optionalInput("Reason for leaving batches out", "reason"),
      unusable.length > 0 &&
        h(
          "details.small",
          h("summary", `${pluralise(unusable.length, "batch", "batches")} cannot be used`),
          unusable.map(([batch, why]) => h("p", `${batch}: ${why}`)),
        ),
      checkboxGroup("Inputs", "input", plan.inputs),
      conditions.length > 0 && h("p.small", `Conditions: ${conditions.join(", ")}.`),
    ],
    "Start training",
    async ({ method, reason }, data) => {
      const dropped = plan.batches.filter((batch) => !data.getAll("batch").includes(batch));
      if (dropped.length && !reason) throw new Error(`Give a reason for leaving out ${dropped.join(", ")}.`);
      if (!data.has("input")) throw new Error("Tick at least one input.");
      await post("trainings", {
        name,
        method,
        analytes,
        inputs: data.getAll("input"),
        leave_out: Object.fromEntries(dropped.map((batch) => [batch, reason])),
      });
    },
  );
}

/** Ask which model to train, and then which batches and inputs to use. */
export async function trainModel() {
  const names = [...new Set((await getAll("models")).map((model) => model.name))];
  const newModelFields = h(
    ".stack",
    input("Name of the new model", "fresh", { required: false }),
    checkboxGroup("Analytes", "analyte", Object.keys(state.plant.analytes)),
  );
  const modelChoice = select("Model", "name", [
    ...names.map((name) => [name, `The next version of ${name}`]),
    ["", "A new model"],
  ]);
  function showOrHideFields() {
    newModelFields.hidden = Boolean(modelChoice.querySelector("select").value);
  }
  modelChoice.addEventListener("change", showOrHideFields);
  showOrHideFields();
  formDialog("Train a model", [modelChoice, newModelFields], "Choose batches", async (values, data) => {
    const name = values.name ?? values.fresh;
    const analytes = values.name ? undefined : data.getAll("analyte");
    if (!name) throw new Error("Give the new model a name.");
    chooseBatches(name, await post("trainings/preview", { name, analytes }), analytes);
  });
}
