// Uploading and deploying a model.

import { getAll, post } from "../api.js";
import { h, setContent, showMessage } from "../dom.js";
import { checkbox, checkboxGroup, formDialog, input, optionalInput } from "../forms.js";
import { state } from "../state.js";
import { warningNotices } from "./model-report.js";
import { versionName } from "./sensor-actions.js";

export const uploadModel = () =>
  formDialog(
    "Upload a model",
    [
      input("File", "file", { type: "file", hint: "A model file written by softassay train." }),
      input("Name", "name", { hint: "If a model has this name already, the file becomes its next version." }),
    ],
    "Upload",
    async (_, data) => {
      const stored = await post("models", data);
      const vessels = (await getAll("sensors"))
        .filter((each) => each.model === stored.name && each.version === stored.version && each.mode !== "retired")
        .map((each) => each.vessel);
      showMessage(
        vessels.length
          ? `This file was stored before as ${versionName(stored)}, which runs on ${vessels.join(", ")}.`
          : `Stored ${versionName(stored)}. Deploy it to run it on a vessel.`,
      );
    },
  );

/** Ask on which vessels to deploy a version. Each is reported, and only those that refused it stay ticked. */
export function deployModel({ name, version, card, warnings }) {
  const variables = [...card.inputs, ...card.analytes];
  const report = h(".stack", { role: "status" });
  const dialog = formDialog(
    `Deploy ${name} version ${version}`,
    [
      warningNotices(warnings),
      h(
        "p",
        "It becomes the live sensor. If another sensor already estimates its analytes, it runs in shadow instead.",
      ),
      checkboxGroup("Vessels", "vessel", state.plant.vessels, []),
      h(
        "details",
        h("summary", "Names in the plant, where they differ from the model's"),
        h(
          ".fields",
          variables.map((each, index) => optionalInput(each.name, `bound-${index}`)),
        ),
      ),
      checkbox("I confirm that the units agree where they cannot be checked", "confirm_units"),
      report,
    ],
    "Deploy",
    async (values, data) => {
      if (!data.has("vessel")) throw new Error("Tick at least one vessel.");
      const bindings = Object.fromEntries(
        variables.map((each, index) => [each.name, values[`bound-${index}`]]).filter(([, tag]) => tag),
      );
      const request = { model: name, version, bindings, confirm_units: Boolean(values.confirm_units) };
      const lines = [];
      const refused = [];
      for (const box of dialog.querySelectorAll("[name=vessel]:checked")) {
        try {
          const sensor = await post("sensors", { ...request, vessel: box.value });
          lines.push(`${box.value}: deployed as a ${sensor.mode} sensor.`);
          box.checked = false;
        } catch (error) {
          const hasIt = error.message.includes("already runs on");
          lines.push(`${box.value}: ${hasIt ? "it runs there already" : error.message}.`);
          box.checked = !hasIt;
          if (!hasIt) refused.push(box.value);
        }
        setContent(
          report,
          lines.map((line) => h("p", line)),
        );
      }
      if (refused.length) throw new Error(`It was not deployed on ${refused.join(", ")}.`);
      showMessage(lines.join(" "));
    },
  );
}
