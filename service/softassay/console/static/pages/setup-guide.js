// The steps from an empty home to a live estimate. The guide is gone once a live sensor's vessel has sent data.

import { get, getAll } from "../api.js";
import { button, h, panel, table, updateContent } from "../dom.js";
import { oneAtATime } from "../page.js";
import { hasRole } from "../state.js";
import { importButton } from "./batch-import.js";
import { deployModel } from "./model-deployment.js";
import { uploadModel } from "./model-forms.js";
import { deployFormula } from "./model-formula.js";
import { trainModel } from "./model-training.js";

// A training ends, and data begins to arrive, without any change by a person.
const RELOAD_S = 3;

async function deployNewest() {
  const models = await getAll("models");
  const [newest] = models.toSorted((a, b) => Date.parse(b.created) - Date.parse(a.created));
  deployModel(newest);
}

const openPage = (label, name, options) => button(label, () => location.assign(`#/${name}`), options);

function trainingActions({ imported, training }, options) {
  if (training?.isUnfinished) return openPage("Watch the training", "models", options);
  return [imported && button("Train a model", () => trainModel(), options), button("Upload a model", uploadModel)];
}

function trainingText({ training }) {
  if (training?.isUnfinished) return "A training is running.";
  if (training?.status === "failed") return `The last training failed: ${training.message}`;
  return "Train a model on them, and see whether it beats a guess from batch age.";
}

/** Each step has the `role` that can take it, and its `actions` once the steps that it needs are done. */
const stepsOf = (setup) => [
  {
    title: "Import",
    done: setup.imported,
    needless: setup.trained,
    text: "Load past batches with their lab results, from the files as they are. If there are none, deploy a formula.",
    role: "engineer",
    actions: (options) => [importButton(options), button("Deploy a formula", deployFormula)],
  },
  {
    title: "Train",
    done: setup.trained,
    text: trainingText(setup),
    role: "engineer",
    actions: (options) => trainingActions(setup, options),
  },
  {
    title: "Deploy",
    done: setup.deployed,
    text: "Bind the model's inputs to a vessel's tags, and run it there as the live sensor.",
    role: "engineer",
    actions: (options) => setup.trained && button("Deploy the newest model", deployNewest, options),
  },
  {
    title: "Connect",
    done: setup.connected,
    text: "Let the vessel's readings arrive. Its source and tags are in plant.toml, which an administrator applies.",
    actions: (options) => openPage("Check the connection", "sources", options),
  },
];

function guide(setup) {
  const steps = stepsOf(setup);
  const next = steps.find((step) => !step.done && !step.needless);
  function stateOf(step) {
    if (step.done) return "✓ Done";
    if (step.needless) return "Not needed";
    return step === next ? h("strong", "Next") : "To do";
  }
  function actionsOf(step) {
    if (step.done) return null;
    if (step.role && !hasRole(step.role)) return h("span.faint", `An ${step.role} does this.`);
    return h(".row", step.actions({ main: step === next }));
  }
  const columns = {
    Step: (step) => h("strong.whole", `${steps.indexOf(step) + 1}. ${step.title}`),
    State: (step) => h("span.whole", stateOf(step)),
    What: (step) => step.text,
    "": actionsOf,
  };
  return panel("Steps to a live estimate", table(columns, steps));
}

async function lastTraining() {
  const [job] = (await get("trainings", { limit: 1 })).items;
  return job && { status: job.status, message: job.message, isUnfinished: !["done", "failed"].includes(job.status) };
}

export function setupGuide(page) {
  const node = h("div", { hidden: true, role: "region", "aria-label": "Setup" });
  let isComplete = false;
  const reload = oneAtATime(async () => {
    try {
      const setup = await get("setup");
      const training = setup.trained ? null : await lastTraining();
      isComplete = setup.deployed && setup.connected;
      node.hidden = isComplete;
      updateContent(node, { ...setup, training }, (shown) => !isComplete && guide(shown));
    } catch {
      // The page itself says when the service cannot be reached, and the guide asks again.
    }
  });
  page.on("change", reload);
  page.every(RELOAD_S, () => isComplete || reload());
  reload();
  return node;
}
