// Uploading and deploying a model.

import { post } from "../api.js";
import { h, showMessage } from "../dom.js";
import { checkbox, checkboxGroup, formDialog, input, optionalInput } from "../forms.js";
import { state } from "../state.js";
import { warningNotices } from "./model-report.js";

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
      showMessage(`Stored ${stored.name} version ${stored.version}. Deploy it to run it on a vessel.`);
    },
  );

/** Ask on which vessels to deploy a version. A vessel is unticked once it is done, so a retry skips it. */
export function deployModel({ name, version, card, warnings }) {
  const variables = [...card.inputs, ...card.analytes];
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
    ],
    "Deploy",
    async (values, data) => {
      if (!data.has("vessel")) throw new Error("Tick at least one vessel.");
      const bindings = Object.fromEntries(
        variables.map((each, index) => [each.name, values[`bound-${index}`]]).filter(([, tag]) => tag),
      );
      for (const box of dialog.querySelectorAll("[name=vessel]:checked")) {
        const sensor = await post("sensors", {
          model: name,
          version,
          vessel: box.value,
          bindings,
          confirm_units: Boolean(values.confirm_units),
        });
        box.checked = false;
        showMessage(`Deployed on ${sensor.vessel} as a ${sensor.mode} sensor.`);
      }
    },
  );
}
