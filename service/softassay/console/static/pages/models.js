// Models: their versions, where they run, how accurate they are, and trainings.

import { apiUrl, get, getAll, path } from "../api.js";
import { badge, button, emptyNote, h, heading, panel, table, updateContent } from "../dom.js";
import { formatAmount, NO_VALUE, pluralise, timeElement } from "../format.js";
import { oneAtATime } from "../page.js";
import { hasRole, state } from "../state.js";
import { bindingsButton, deployModel } from "./model-deployment.js";
import { uploadModel } from "./model-forms.js";
import { coefficientsButton, deployFormula } from "./model-formula.js";
import { trainingsList } from "./model-jobs.js";
import { showReport, warningNotices } from "./model-report.js";
import { trainModel } from "./model-training.js";
import { sensorActions, sensorName, versionName } from "./sensor-actions.js";

const DRIFT_CHECK_S = 15;

const analytesOf = (sensor) => Object.values(sensor.outputs).map((each) => each.name);
const isPartlyLive = (sensor) => sensor.mode === "live" && sensor.live_analytes.length < analytesOf(sensor).length;
const failingBadge = () => badge("failing", "bad");

function describeValidation({ analytes, validation, formula }) {
  if (formula) return `Not trained: ${analytes[0].name} = ${formula.text}`;
  return analytes.map(({ name, unit }) => `${name} ${formatAmount(validation[name].rmse, unit)}`).join(", ");
}

function versionsTable({ models, sensors }) {
  const vesselsRunning = (model, mode) => {
    const running = sensors.filter(
      (each) => each.model === model.name && each.version === model.version && each.mode === mode,
    );
    const places = running.map((each) =>
      isPartlyLive(each) ? `${each.vessel} (${each.live_analytes.join(", ")})` : each.vessel,
    );
    const text = places.length > 4 ? pluralise(places.length, "vessel") : places.join(", ") || NO_VALUE;
    return [text, running.some((each) => each.fault) && [" ", failingBadge()]];
  };
  const file = (model) => ({
    href: apiUrl(path`models/${model.name}/versions/${model.version}/file`),
    download: `${model.name}-${model.version}.model`,
  });
  return table(
    {
      Model: (model) => h("span.whole", model.name),
      "#Version": (model) => model.version,
      Method: (model) => h("span.whole", model.card.method),
      Stored: (model) => timeElement(model.created),
      "Error on batches left out (RMSE)": ({ card, warnings }) => [
        h("span.small", describeValidation(card)),
        warningNotices(warnings),
      ],
      Live: (model) => vesselsRunning(model, "live"),
      Shadow: (model) => vesselsRunning(model, "shadow"),
      "": (model) =>
        h(
          ".row",
          !model.card.formula && button("Report", () => showReport(model), { name: `Report on ${versionName(model)}` }),
          hasRole("engineer") && button("Deploy", () => deployModel(model), { name: `Deploy ${versionName(model)}` }),
          h("a.button", file(model), "File"),
        ),
    },
    models,
    "There is no model yet. Deploy a formula, train one on the stored batches, or upload a file from: softassay train",
  );
}

function modeOf(sensor) {
  const inShadow = analytesOf(sensor).filter((each) => !sensor.live_analytes.includes(each));
  return [
    sensor.mode === "live" ? h("strong", "Live") : "Shadow",
    isPartlyLive(sensor) && ` for ${sensor.live_analytes.join(", ")}; in shadow for ${inShadow.join(", ")}`,
    !sensor.correction && ", without lab correction",
    sensor.fault && h("p.small", failingBadge(), " ", sensor.fault),
  ];
}

const actionsOf = (sensor) =>
  h(".row", sensor.formula && coefficientsButton(sensor), bindingsButton(sensor), sensorActions(sensor));

const VERDICTS = { better: "better than live", worse: "worse than live" };

/** A sensor's error for each analyte. Where it is in shadow, it is compared with the live one on the same assays. */
function performanceLines(sensor, performance) {
  if (!performance) return h("span.faint", "Loading…");
  if (!performance.analytes.length) return h("span.small.faint", "There is no assay to compare it with yet.");
  return performance.analytes.map(({ agreement, drift }) => {
    const { unit } = Object.values(sensor.outputs).find((each) => each.name === agreement.analyte);
    const comparison = performance.against_live.find((each) => each.shadow.analyte === agreement.analyte);
    const driftBadge = drift && badge("drift", "warn");
    const line = (rmse, ...detail) =>
      h("p.small", `${agreement.analyte} ${formatAmount(rmse, unit)}`, h("span.faint", detail), " ", driftBadge);
    if (!comparison) return line(agreement.rmse, ` over ${pluralise(agreement.assays, "assay")}`);
    const verdict = h(
      comparison.verdict === "better" ? "strong" : "span",
      VERDICTS[comparison.verdict] ?? comparison.verdict,
    );
    return line(comparison.shadow.rmse, ` against ${formatAmount(comparison.live.rmse, unit)} live: `, verdict);
  });
}

export function show(page) {
  const performances = new Map();
  const notices = h(".stack");
  const running = h("div");
  const retiredList = h("div");
  const retiredPart = h("details", { hidden: true }, h("summary", "Retired sensors"), retiredList);
  const picker = h("select", { "aria-label": "Vessel", onchange: () => loadPerformance() });
  let sensors = [];
  let retired = [];
  let driftCheckedAt = 0;

  function driftNotices(sensor) {
    const analytes = performances.get(sensor.id)?.analytes ?? [];
    return analytes
      .filter((each) => each.drift && sensor.live_analytes.includes(each.agreement.analyte))
      .map((each) => `${sensorName(sensor)}: ${each.drift}.`);
  }

  function showRetired() {
    const ofVessel = retired.filter((each) => each.vessel === picker.value).reverse();
    retiredPart.hidden = !ofVessel.length;
    updateContent(retiredList, ofVessel, () =>
      table({ Sensor: versionName, Analytes: (each) => analytesOf(each).join(", "), "": actionsOf }, ofVessel),
    );
  }

  function showNotices() {
    const faults = sensors.filter((each) => each.fault).map((each) => `${sensorName(each)}: ${each.fault}`);
    const drifts = sensors.flatMap(driftNotices);
    updateContent(notices, [faults, drifts], () => [
      faults.map((text) => h("p.notice", failingBadge(), " ", text)),
      drifts.map((text) => h("p.notice", text)),
      !faults.length &&
        !drifts.length &&
        emptyNote("No sensor is failing, and no live sensor has been found to drift."),
    ]);
  }

  function showSensors() {
    const ofVessel = sensors
      .filter((each) => each.vessel === picker.value)
      .sort((a, b) => a.mode.localeCompare(b.mode) || b.id - a.id);
    updateContent(
      running,
      ofVessel.map((each) => [each, performances.get(each.id)]),
      () =>
        table(
          {
            Sensor: (sensor) => h("span.whole", versionName(sensor)),
            Mode: modeOf,
            "Error against the latest assays (RMSE)": (sensor) => performanceLines(sensor, performances.get(sensor.id)),
            "": actionsOf,
          },
          ofVessel,
          "No sensor runs on this vessel. Deploy a version from the list above.",
        ),
    );
    showRetired();
    showNotices();
  }

  // Load the performance of the chosen vessel's sensors. From time to time, check all other live sensors for drift.
  const loadPerformance = oneAtATime(async () => {
    const due = Date.now() - driftCheckedAt > DRIFT_CHECK_S * 1000 * (1 + sensors.length / 20);
    const vessel = picker.value;
    showSensors();
    const here = sensors.filter((each) => each.vessel === vessel);
    const elsewhere = due ? sensors.filter((each) => each.vessel !== vessel && each.mode === "live") : [];
    for (const sensor of [...here, ...elsewhere]) {
      if (page.signal.aborted || vessel !== picker.value) return;
      performances.set(
        sensor.id,
        await get(path`sensors/${sensor.id}/performance`).catch(() => performances.get(sensor.id)),
      );
      showSensors();
    }
    if (due) driftCheckedAt = Date.now();
  });

  const list = page.part(async () => {
    const [models, deployed] = await Promise.all([getAll("models"), getAll("sensors")]);
    sensors = deployed.filter((each) => each.mode !== "retired");
    retired = deployed.filter((each) => each.mode === "retired");
    const vessels = [...new Set([...sensors.map((each) => each.vessel), ...state.plant.vessels])];
    updateContent(picker, vessels, () => vessels.map((name) => h("option", { selected: name === picker.value }, name)));
    loadPerformance();
    return { models, sensors };
  }, versionsTable);
  // A sensor can fail or drift without any change by a person.
  page.every(DRIFT_CHECK_S, list.reload);
  return [
    heading(
      "h1",
      "Models",
      hasRole("engineer") && [
        button("Deploy a formula", deployFormula),
        button("Upload a model", uploadModel),
        button("Train", trainModel, { main: true }),
      ],
    ),
    panel("Faults and drift", notices),
    panel("Trainings", trainingsList(page)),
    panel("Versions", list),
    panel(h(".row", h("h2", "Sensors on"), picker), running, retiredPart),
  ];
}
