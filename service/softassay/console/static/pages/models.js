// Models: their versions, where they run, how they fare, and trainings.

import { address, all, get, path, post, send } from "../api.js";
import { badge, button, empty, h, heading, panel, refill, say, table } from "../dom.js";
import { amount, counted, NOTHING, when } from "../format.js";
import { ask, reason } from "../forms.js";
import { serial } from "../page.js";
import { may, state } from "../state.js";
import { deploy, train, upload } from "./model-forms.js";
import { report } from "./model-report.js";

const REJUDGE_S = 15;
const named = (each) => `${each.model ?? each.name} version ${each.version}`;

function versions({ models, sensors }) {
  const runs = (model, mode) => {
    const vessels = sensors.filter((each) => each.model === model.name && each.version === model.version && each.mode === mode).map((each) => each.vessel);
    return vessels.length > 4 ? counted(vessels.length, "vessel") : vessels.join(", ") || NOTHING;
  };
  const file = (model) => ({ href: address(path`models/${model.name}/versions/${model.version}/file`), download: `${model.name}-${model.version}.model` });
  return table({
    Model: (model) => h("span.whole", model.name),
    "#Version": (model) => model.version,
    Method: (model) => h("span.whole", model.card.method),
    Stored: (model) => when(model.created),
    "Error on batches left out (RMSE)": ({ card }) => h("span.small", card.analytes.map(({ name, unit }) => `${name} ${amount(card.validation[name].rmse, unit)}`).join(", ")),
    Live: (model) => runs(model, "live"),
    Shadow: (model) => runs(model, "shadow"),
    "": (model) => h(".row",
      button("Report", () => report(model), { name: `Report on ${named(model)}` }),
      may("engineer") && button("Deploy", () => deploy(model), { name: `Deploy ${named(model)}` }),
      h("a.button", file(model), "File")),
  }, models, "There is no model yet. Train one on the stored batches, or upload a file from: softassay train");
}

function sensorActions(sensor) {
  const what = `${named(sensor)} on ${sensor.vessel}`;
  const confirm = (action, effect, act) =>
    button(action, () => ask(`${action}: ${what}`, [h("p", effect), reason()], action, (values) => act(values).then(() => say("Done."))), { name: `${action} ${what}` });
  const change = (changes) => (values) => send("PATCH", path`sensors/${sensor.id}`, { ...changes, ...values });
  return may("engineer") && h(".row",
    sensor.mode === "shadow" && confirm("Promote", "Operators see its estimates from the next frame. The sensor that it displaces goes on in shadow.", change({ mode: "live" })),
    sensor.mode === "live" && confirm("Roll back", "The sensor that it displaced becomes live again.", (values) => post(path`sensors/${sensor.id}/rollback`, values)),
    confirm(sensor.correction ? "Ignore lab" : "Use lab", `Assays will ${sensor.correction ? "no longer " : ""}correct its estimates.`, change({ correction: !sensor.correction })),
    confirm("Retire", "It stops running. Its stored estimates stay.", change({ mode: "retired" })));
}

function record(sensor, performance) {
  if (!performance) return h("span.faint", "Reading…");
  if (!performance.analytes.length) return h("span.small.faint", "No assay has judged it yet.");
  return performance.analytes.map(({ agreement, drift }) => {
    const { unit } = Object.values(sensor.outputs).find((each) => each.name === agreement.analyte);
    const contest = performance.against_live.find((each) => each.shadow.analyte === agreement.analyte);
    const verdict = contest && ({ better: "better than live", worse: "worse than live" }[contest.verdict] ?? contest.verdict);
    return h("p.small", `${agreement.analyte} ${amount((contest?.shadow ?? agreement).rmse, unit)}`,
      h("span.faint", contest ? [` against ${amount(contest.live.rmse, unit)} live: `, h(contest.verdict === "better" ? "strong" : "span", verdict)] : ` over ${counted(agreement.assays, "assay")}`),
      " ", drift && badge("drift", "warn"));
  });
}

const TRAININGS = {
  Model: (job) => (job.version ? named({ ...job.order, version: job.version }) : job.order.name),
  Ordered: (job) => [when(job.created), ` by ${job.created_by}`],
  Status: (job) => ({ done: "Done", failed: badge("Failed", "bad"), queued: "Waiting for its turn" })[job.status]
    ?? [h("progress", { value: job.progress, "aria-label": "Training" }), ` ${Math.round(100 * job.progress)} %`],
  Outcome: (job) => job.message || (job.status === "done" && "It runs nowhere yet; deploy it below."),
};

export function show(page) {
  const performances = new Map();
  const [notices, running, picker] = [h(".stack"), h("div"), h("select", { "aria-label": "Vessel", onchange: () => judge() })];
  let sensors = [];
  let judgedAt = 0;

  function showSensors() {
    const own = sensors.filter((each) => each.vessel === picker.value).sort((a, b) => a.mode.localeCompare(b.mode) || b.id - a.id);
    refill(running, own.map((each) => [each, performances.get(each.id)]), () => table({
      Sensor: named,
      Mode: (sensor) => [sensor.mode === "live" ? h("strong", "Live") : "Shadow", !sensor.correction && ", uncorrected"],
      "Error against the latest assays (RMSE)": (sensor) => record(sensor, performances.get(sensor.id)),
      "": sensorActions,
    }, own, "No sensor runs on this vessel. Deploy a version from the list above."));
    const drifts = sensors.filter((each) => each.mode === "live")
      .flatMap((sensor) => (performances.get(sensor.id)?.analytes ?? []).filter((each) => each.drift).map((each) => `${named(sensor)} on ${sensor.vessel}: ${each.drift}.`));
    refill(notices, drifts, () => (drifts.length ? drifts.map((text) => h("p.notice", text)) : empty("No live sensor has been seen to drift.")));
  }

  // The chosen vessel's sensors, then now and again every live one, for its drift.
  const judge = serial(async () => {
    const due = Date.now() - judgedAt > REJUDGE_S * 1000 * (1 + sensors.length / 20);
    const vessel = picker.value;
    showSensors();
    for (const sensor of [...sensors.filter((each) => each.vessel === vessel), ...sensors.filter((each) => due && each.vessel !== vessel && each.mode === "live")]) {
      if (page.signal.aborted || vessel !== picker.value) return;
      performances.set(sensor.id, await get(path`sensors/${sensor.id}/performance`).catch(() => performances.get(sensor.id)));
      showSensors();
    }
    if (due) judgedAt = Date.now();
  });

  const list = page.part(async () => {
    const [models, deployed] = await Promise.all([all("models"), all("sensors")]);
    sensors = deployed.filter((each) => each.mode !== "retired");
    const vessels = [...new Set([...sensors.map((each) => each.vessel), ...state.plant.vessels])];
    refill(picker, vessels, () => vessels.map((name) => h("option", { selected: name === picker.value }, name)));
    judge();
    return { models, sensors };
  }, versions);
  let busy = false;
  const trainings = page.part(() => get("trainings", { limit: 5 }), ({ items }) => {
    busy = items.some((job) => !["done", "failed"].includes(job.status));
    return table(TRAININGS, items, "Nothing has been trained here yet.");
  });
  page.every(0.7, () => busy && trainings.reload());
  return [
    heading("h1", "Models", may("engineer") && [button("Upload a model", upload), button("Train", train, { main: true })]),
    panel("Drift", notices), panel("Trainings", trainings), panel("Versions", list), panel(h(".row", h("h2", "Sensors on"), picker), running),
  ];
}
