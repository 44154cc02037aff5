// Promoting, rolling back and retiring a sensor. Each dialog first shows what will be live afterwards.

import { get, path, post, send } from "../api.js";
import { badge, button, h, setContent, showMessage, table } from "../dom.js";
import { formDialog, reasonInput } from "../forms.js";
import { hasRole } from "../state.js";
import { warningNotices } from "./model-report.js";

export const versionName = (each) => `${each.model ?? each.name} version ${each.version}`;
export const sensorName = (sensor) => `${versionName(sensor)} on ${sensor.vessel}`;

const change = (sensor, body) => send("PATCH", path`sensors/${sensor.id}`, body);

/** The actions by their names in a preview. `request` gives a sensor as it was stored, with the `analytes`. */
const ACTIONS = {
  promote: {
    label: "Promote",
    effect: "Operators see its estimates from the next frame. A sensor that it replaces keeps running.",
    request: (sensor, body) => change(sensor, { ...body, mode: "live" }),
  },
  rollback: {
    label: "Roll back",
    effect: "Its promotion is undone. It keeps running.",
    request: async (sensor, body) => (await post(path`sensors/${sensor.id}/rollback`, body))[0],
  },
  retire: {
    label: "Retire",
    effect: "It stops running. Its stored estimates stay, and the retirement can be undone.",
    request: (sensor, body) => change(sensor, { ...body, mode: "retired" }),
  },
  reinstate: {
    label: "Reinstate",
    effect: "Its retirement is undone, and it runs again from the next frame.",
    request: (sensor, body) => post(path`sensors/${sensor.id}/reinstate`, body),
  },
};

const isChange = ({ before, after }) => before?.id !== after?.id;

function liveAfterwards(handover) {
  const { after } = handover;
  if (!after) return badge("No estimate", "warn");
  return [
    isChange(handover) ? h("strong", versionName(after)) : `${versionName(after)}, as now`,
    after.fault && h("p.small", badge("failing", "bad"), " ", after.fault),
  ];
}

const previewContent = ({ analytes }) => [
  table(
    {
      Analyte: (each) => each.analyte,
      "Live now": ({ before }) => (before ? versionName(before) : "No estimate"),
      "Live afterwards": liveAfterwards,
    },
    analytes,
  ),
  warningNotices([...new Set(analytes.filter(isChange).flatMap(({ after }) => after?.warnings ?? []))]),
];

function describeStored(sensor, { analytes }) {
  const changes = analytes
    .filter(isChange)
    .map(({ analyte, after }) =>
      after ? `${versionName(after)} is live for ${analyte}` : `${analyte} has no estimate`,
    );
  return changes.length
    ? `On ${sensor.vessel}, ${changes.join("; ")}.`
    : `What is live on ${sensor.vessel} has not changed.`;
}

/** Ask before an action. If someone else has changed the sensors meanwhile, the dialog shows the new preview. */
async function confirmAction(sensor, action) {
  const { label, effect, request } = ACTIONS[action];
  const shown = h(".stack");
  let preview;
  async function loadPreview() {
    preview = await get(path`sensors/${sensor.id}/preview`, { action });
    setContent(shown, previewContent(preview));
  }
  await loadPreview();
  const dialog = formDialog(
    `${label}: ${sensorName(sensor)}`,
    [h("p", effect), shown, reasonInput()],
    label,
    async (values) => {
      try {
        const stored = await request(sensor, { ...values, confirmation: preview.confirmation });
        showMessage(describeStored(sensor, stored));
      } catch (error) {
        await loadPreview().catch(() => setContent(shown));
        throw error;
      }
    },
  );
  dialog.querySelector("[name=reason]").focus();
}

function correctionButton(sensor) {
  const label = sensor.correction ? "Stop lab correction" : "Use lab correction";
  const effect = `Assays will ${sensor.correction ? "no longer " : ""}correct its estimates.`;
  async function submit(values) {
    const stored = await change(sensor, { ...values, correction: !sensor.correction });
    showMessage(`Lab correction is ${stored.correction ? "on" : "off"} for ${sensorName(stored)}.`);
  }
  return button(
    label,
    () => formDialog(`${label}: ${sensorName(sensor)}`, [h("p", effect), reasonInput()], label, submit),
    {
      name: `${label} ${sensorName(sensor)}`,
    },
  );
}

export function sensorActions(sensor) {
  if (!hasRole("engineer")) return null;
  const actionButton = (action) =>
    button(ACTIONS[action].label, () => confirmAction(sensor, action), {
      name: `${ACTIONS[action].label} ${sensorName(sensor)}`,
    });
  if (sensor.mode === "retired") return actionButton("reinstate");
  return [
    sensor.live_analytes.length < Object.keys(sensor.outputs).length && actionButton("promote"),
    sensor.mode === "live" && actionButton("rollback"),
    !sensor.formula && correctionButton(sensor),
    actionButton("retire"),
  ];
}
