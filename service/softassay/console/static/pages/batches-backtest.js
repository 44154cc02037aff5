// Running a model over past batches. What it gives is computed afterwards, and is never stored.

import { get, getAll } from "../api.js";
import { h, setContent, table } from "../dom.js";
import { batchLink, countBatches, formatAmount, NO_VALUE } from "../format.js";
import { checkbox, formDialog, infoDialog, input, parseNumber, select } from "../forms.js";

/** By batch id, the run that its page shows: the query of the route, without the batch. */
export const shownRuns = new Map();

/** Fields that choose a model version and the lab's delay. `read` turns the form's values into a query. */
export async function modelFields(label, withoutModel) {
  const models = await getAll("models");
  const choices = models.map(({ name, version }, index) => [String(index), `${name} v${version}`]);
  const corrects = checkbox("Correct it by the lab's results", "corrects");
  const delay = input("Each result is known this many hours after sampling", "delay", {
    value: 4,
    inputmode: "decimal",
  });
  const fields = h(
    ".stack",
    select(label, "model", withoutModel ? [["", withoutModel], ...choices] : choices),
    corrects,
    delay,
  );
  function showWhatApplies() {
    corrects.hidden = !fields.querySelector("select").value;
    delay.hidden = delay.querySelector("input").disabled = corrects.hidden || !corrects.control.checked;
  }
  fields.addEventListener("change", showWhatApplies);
  showWhatApplies();
  function read(values) {
    if (!values.model) return {};
    const { name, version } = models[values.model];
    const lab_delay_h = parseNumber(values.delay);
    if (lab_delay_h != null && !(lab_delay_h > 0))
      throw new Error("Give a delay above 0 hours. A result cannot be known when its sample is drawn.");
    return { model: name, version, lab_delay_h };
  }
  return { fields: models.length > 0 && fields, read };
}

/** Ask which model to run, and give `submit` the query. */
export async function chooseRun(title, submit) {
  const { fields, read } = await modelFields("Model");
  if (!fields) throw new Error("There is no model yet. An engineer trains one on the Models page.");
  const note = h("p.faint", "The estimates are computed afterwards. Nothing is stored, and what was shown live stays.");
  formDialog(title, [note, fields], "Run", (values) => submit(read(values)));
}

export const describeRun = ({ model, version, lab_delay_h }) =>
  `${model} v${version}, ${lab_delay_h ? `with each lab result known after ${lab_delay_h} h` : "without lab correction"}`;

export const formatShare = (share) => (share == null ? NO_VALUE : `${Math.round(100 * share)} %`);

function resultTable(results, query) {
  const rows = results.flatMap((result) => result.analytes.map((analyte) => ({ ...result, ...analyte })));
  function link({ id, batch }) {
    const node = batchLink(batch);
    node.addEventListener("click", () => {
      shownRuns.set(id, query);
      node.closest("dialog").close();
    });
    return node;
  }
  const columns = {
    Batch: link,
    Analyte: (row) => row.analyte,
    "#Assays": (row) => row.scored,
    "#RMSE": (row) => formatAmount(row.rmse, row.unit),
    "#Inside the interval": (row) => formatShare(row.coverage),
    "Trained on it": (row) => (row.trained_on ? "Yes" : "No"),
  };
  return [
    rows.length > 0 && table(columns, rows),
    rows.some((row) => row.trained_on) &&
      h("p.faint", "In a batch that the model was trained on, its error is smaller than a new batch would show."),
    results.map(({ problem }) => problem && h("p.notice", `Not run: ${problem}.`)),
  ];
}

/** Run the model over one batch after another, until all are done or the dialog is closed. */
async function showResults(batches, query) {
  const [progress, box, results] = [h("p", { role: "status" }), h(".stack"), []];
  const dialog = infoDialog("Computed afterwards", [h("p", describeRun(query)), box, progress], true);
  for (const { id, name } of batches) {
    if (!dialog.open) return;
    setContent(progress, `Running batch ${results.length + 1} of ${batches.length}…`);
    const failed = (error) => ({ analytes: [], problem: `batch ${name}: ${error.message}` });
    results.push({ id, ...(await get("backtest", { ...query, batch: id, points: 0 }).catch(failed)) });
    setContent(box, resultTable(results, query));
  }
  setContent(progress, results.some((each) => !each.problem) && "Open a batch to see its curve.");
}

/** Open the dialog that runs a model over these batches and lists its error in each. */
export const runModelOver = (batches) =>
  chooseRun(`Run a model over ${countBatches(batches.length)}`, async (query) => {
    showResults(batches, query);
  });
