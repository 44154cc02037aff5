// The dialogs that start a training.

import { ask, getAll, post } from "../api.js";
import { button, h, setContent } from "../dom.js";
import { countBatches, pluralise } from "../format.js";
import { checkbox, checkboxGroup, formDialog, input, optionalInput, select } from "../forms.js";
import { oneAtATime } from "../page.js";
import { state } from "../state.js";
import { reviewData } from "./review.js";
import { spectraChoices } from "./training-spectra.js";

const ticked = (group) => [...group.querySelectorAll("input:checked")].map((box) => box.value);

/** Every input that some batch has. Those of the plan are ticked. */
const inputChoices = (plan) =>
  h(
    "fieldset",
    { hidden: !Object.keys(plan.offered_inputs).length },
    h("legend", "Inputs"),
    Object.entries(plan.offered_inputs).map(([name, count]) =>
      checkbox(
        [name, h("span.faint", ` (in ${count} of ${countBatches(plan.candidates)})`)],
        "input",
        plan.inputs.includes(name),
        name,
      ),
    ),
  );

/** The batches that can be used with the plan's inputs, and why each other one cannot. */
function batchChoices(plan, unticked) {
  const unusable = Object.entries(plan.left_out);
  const conditions = Object.entries(plan.conditions).map(
    ([condition, count]) => `${condition} (${count} of ${countBatches(plan.batches.length)})`,
  );
  const chosen = plan.batches.filter((batch) => !unticked.has(batch));
  return [
    plan.batches.length
      ? checkboxGroup("Batches", "batch", plan.batches, chosen)
      : h("p.notice", "No batch has all of these inputs. Untick those that few batches have."),
    unusable.length > 0 &&
      h(
        "details.small",
        { open: unusable.length <= 5 },
        h("summary", `${pluralise(unusable.length, "other batch", "other batches")} cannot be used`),
        unusable.map(([batch, why]) => h("p", `${batch}: ${why}`)),
      ),
    conditions.length > 0 && h("p.small", `Conditions: ${conditions.join(", ")}.`),
  ];
}

/** Ask for the inputs and batches of `order`. The batches on offer follow the inputs that are ticked. */
function chooseBatches(order, firstPlan, started) {
  const inputs = inputChoices(firstPlan);
  const spectra = spectraChoices(firstPlan);
  const chosenInputs = () => ({ inputs: ticked(inputs), ...spectra.chosen() });
  const batches = h(".stack");
  const unticked = new Set();
  // The plan whose batches are shown, or null while there is none for the inputs that are ticked.
  let plan;

  function showPlan(shown) {
    plan = shown;
    setContent(batches, batchChoices(plan, unticked), plan.batches.length > 0 && reviewStep);
  }
  function showProblem(message) {
    plan = null;
    setContent(batches, h("p.notice", message));
  }
  const followInputs = oneAtATime(async () => {
    try {
      const chosen = chosenInputs();
      if (!chosen.inputs.length && !chosen.probe) throw new Error("Tick at least one input.");
      showPlan(await ask("trainings/preview", { ...order, ...chosen }));
    } catch (error) {
      showProblem(error.message);
    }
  });
  inputs.addEventListener("change", followInputs);
  spectra.node.addEventListener("change", () => spectra.isComplete() && followInputs());
  batches.addEventListener("change", ({ target }) => {
    if (target.checked) unticked.delete(target.value);
    else unticked.add(target.value);
  });

  function review() {
    const leave_out = Object.fromEntries([...unticked].map((batch) => [batch, "it is not ticked"]));
    reviewData({ ...order, ...chosenInputs(), leave_out }).addEventListener("close", followExclusions);
  }
  /** The review may have excluded a batch, or taken one back. */
  async function followExclusions() {
    await followInputs();
    if (plan) setContent(inputs, [...inputChoices(plan).children]);
  }
  const reviewStep = h(
    ".row",
    button("Review the data", review),
    h("span.small.faint", "See what looks wrong, and exclude it."),
  );

  async function start({ method, reason }) {
    const chosen = chosenInputs();
    const summary = (choice) => JSON.stringify([choice?.inputs.toSorted(), choice?.probe]);
    if (summary(plan) !== summary(chosen)) {
      followInputs();
      throw new Error("The batches for these inputs are not listed yet. Check them, then start again.");
    }
    if (!ticked(batches).length) throw new Error("Tick at least one batch.");
    const dropped = plan.batches.filter((batch) => unticked.has(batch));
    if (dropped.length && !reason?.trim()) throw new Error(`Give a reason for leaving out ${dropped.join(", ")}.`);
    const leave_out = Object.fromEntries(dropped.map((batch) => [batch, reason]));
    try {
      await post("trainings", {
        ...order,
        ...chosen,
        method,
        inputs: plan.inputs,
        batches: ticked(batches),
        leave_out,
      });
      started?.();
    } catch (error) {
      // A batch may have changed since the list was made.
      followInputs();
      throw error;
    }
  }

  showPlan(firstPlan);
  const deployment = order.new
    ? "It runs nowhere until you deploy it."
    : "On vessels where an earlier version is live, the new one starts in shadow.";
  formDialog(
    `Train ${order.name}`,
    [
      h("p", `It will estimate ${firstPlan.analytes.join(", ")}. ${deployment}`),
      select("Method", "method", state.plant.methods, firstPlan.method),
      spectra.node,
      inputs,
      batches,
      optionalInput("Reason for leaving batches out", "reason", {
        hint: "A batch that you untick stays out of later trainings too, until that is undone on its page.",
      }),
    ],
    "Start training",
    start,
  );
}

/** Ask which model to train, and then which batches and inputs to use. `started` is called once the training is queued. */
export async function trainModel(started) {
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
  formDialog("Train a model", [modelChoice, newModelFields], "Choose batches", async ({ name, fresh }, data) => {
    const order = name ? { name } : { name: fresh?.trim(), new: true, analytes: data.getAll("analyte") };
    if (!order.name) throw new Error("Give the new model a name.");
    if (order.new && !order.analytes.length) throw new Error("Tick at least one analyte.");
    chooseBatches(order, await ask("trainings/preview", order), started);
  });
}
