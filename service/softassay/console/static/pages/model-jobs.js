// The latest trainings: how far each is, and what came of it.

import { get, path, post } from "../api.js";
import { badge, button, h, table } from "../dom.js";
import { timeElement } from "../format.js";
import { formDialog } from "../forms.js";
import { hasRole } from "../state.js";

const SHOWN = 5;
const RELOAD_S = 0.7;
const isUnfinished = (job) => !["done", "failed"].includes(job.status);

function status(job) {
  if (job.status === "done") return "Done";
  if (job.cancelled_by) return "Cancelled";
  if (job.status === "failed") return badge("Failed", "bad");
  if (job.status === "queued") return "Queued";
  return [h("progress", { value: job.progress, "aria-label": "Training" }), ` ${Math.round(100 * job.progress)} %`];
}

const stopTraining = (job) =>
  formDialog(
    `Stop the training of ${job.order.name}`,
    h("p", `It was requested by ${job.created_by}. No model will be stored.`),
    "Stop training",
    () => post(path`trainings/${job.id}/cancel`),
  );

function outcome(job) {
  if (isUnfinished(job)) {
    const name = `Stop the training of ${job.order.name}`;
    return hasRole("engineer") && button("Stop", () => stopTraining(job), { name });
  }
  return job.message || "Stored. The list of versions shows where it runs.";
}

const COLUMNS = {
  Model: (job) => (job.version ? `${job.order.name} version ${job.version}` : job.order.name),
  Requested: (job) => [timeElement(job.created), ` by ${job.created_by}`],
  Status: status,
  Outcome: outcome,
};

/** The part of a page that lists the latest trainings, and every older one that has not ended. */
export function trainingsList(page) {
  let busy = false;
  async function load() {
    const { items } = await get("trainings", { limit: 50 });
    busy = items.some(isUnfinished);
    return items.filter((job, index) => index < SHOWN || isUnfinished(job));
  }
  const list = page.part(load, (jobs) => table(COLUMNS, jobs, "Nothing has been trained here yet."));
  page.every(RELOAD_S, () => busy && list.reload());
  return list;
}
