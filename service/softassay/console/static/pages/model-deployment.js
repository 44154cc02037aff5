// Deploying a model, and looking at a sensor's bindings and correcting them.

import { path, post } from "../api.js";
import { button, h, setContent, showMessage, table } from "../dom.js";
import { checkboxGroup, formDialog, infoDialog, reasonInput } from "../forms.js";
import { hasRole, state } from "../state.js";
import { BindingEditor, PARTS, withUnit } from "./model-bindings.js";
import { warningNotices } from "./model-report.js";
import { sensorName } from "./sensor-actions.js";

/** Ask on which vessels to deploy a version. Each is reported, and only those that refused it stay ticked. */
export function deployModel({ name, version, warnings }) {
  const { vessels } = state.plant;
  const group = checkboxGroup("Vessels", "vessel", vessels, vessels.length === 1 ? vessels : []);
  const editors = new Map();
  const [bindings, report] = [h(".stack"), h(".stack", { role: "status" })];
  const ticked = () => [...group.querySelectorAll(":checked")];

  function showBindings() {
    const parts = ticked().map(({ value: vessel }) => {
      if (!editors.has(vessel)) editors.set(vessel, new BindingEditor({ model: name, version, vessel }));
      return [h("h3", `Bindings on ${vessel}`), editors.get(vessel).node];
    });
    setContent(bindings, parts);
  }

  /** Deploy on one vessel, and say what came of it. Its box stays ticked if it was refused. */
  async function deployOn(box) {
    const editor = editors.get(box.value);
    try {
      const sensor = await post("sensors", { ...editor.order, ...(await editor.settled()) });
      box.checked = false;
      return `${box.value}: deployed as a ${sensor.mode} sensor.`;
    } catch (error) {
      box.checked = !error.message.includes("already runs on");
      return `${box.value}: ${box.checked ? error.message : "it runs there already"}.`;
    }
  }

  async function submit() {
    if (!ticked().length) throw new Error("Tick at least one vessel.");
    const lines = [];
    for (const box of ticked()) {
      lines.push(await deployOn(box));
      setContent(
        report,
        lines.map((line) => h("p", line)),
      );
    }
    showBindings();
    const refused = ticked().map((box) => box.value);
    if (refused.length) throw new Error(`It was not deployed on ${refused.join(", ")}.`);
    showMessage(lines.join(" "));
  }

  group.addEventListener("change", showBindings);
  showBindings();
  const effect =
    "It becomes the live sensor. If another sensor already estimates its analytes, it runs in shadow instead.";
  const content = [warningNotices(warnings), h("p", effect), group, bindings, report];
  formDialog(`Deploy ${name} version ${version}`, content, "Deploy", submit).classList.add("wide");
}

/** A probe is stored among the inputs. */
const storedBindings = (sensor) =>
  ["input", "output", "condition"].flatMap((part) =>
    Object.entries(sensor[`${part}s`]).map(([variable, binding]) => ({ part, variable, ...binding })),
  );

function correctBindings(sensor) {
  const { model, version, vessel } = sensor;
  const present = Object.fromEntries(storedBindings(sensor).map(({ variable, name }) => [variable, name]));
  const editor = new BindingEditor({ model, version, vessel }, present);
  async function submit({ reason }) {
    const bindings = await editor.settled().catch((error) => {
      throw new Error(`Nothing was changed: ${error.message}.`);
    });
    await post(path`sensors/${sensor.id}/bindings`, { ...bindings, reason });
    showMessage(`${sensorName(sensor)} runs with the corrected bindings.`);
  }
  const effect = "A sensor with these bindings takes this one's place. This one is retired, and its estimates stay.";
  const content = [h("p", effect), editor.node, reasonInput()];
  formDialog(`Correct the bindings of ${sensorName(sensor)}`, content, "Correct", submit).classList.add("wide");
}

function showBindings(sensor) {
  const columns = {
    Part: (row) => PARTS[row.part],
    "In the model": (row) => row.variable,
    "In the plant": (row) => withUnit(row.name, row.unit),
    Unit: ({ unit, model_unit }) => (unit === model_unit ? "taken as it is" : `${model_unit ?? "none"} in the model`),
  };
  function correct() {
    dialog.close();
    correctBindings(sensor);
  }
  const mayCorrect = hasRole("engineer") && sensor.mode !== "retired";
  const dialog = infoDialog(`Bindings of ${sensorName(sensor)}`, [
    table(columns, storedBindings(sensor)),
    mayCorrect && h(".row", button("Correct the bindings", correct)),
  ]);
}

export const bindingsButton = (sensor) =>
  button("Bindings", () => showBindings(sensor), { name: `Bindings of ${sensorName(sensor)}` });
