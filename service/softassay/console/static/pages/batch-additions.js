// Entering and voiding an addition.

import { path, post } from "../api.js";
import { h, setContent, showMessage } from "../dom.js";
import { checkbox, formDialog, input, optionalInput, parseNumber, reasonInput } from "../forms.js";
import { state } from "../state.js";

const decimal = { inputmode: "decimal" };
const LARGER_THAN_BROTH = /addition of (\S+) L is larger than the broth of (\S+) L/;

export function addAddition(batch) {
  const analytes = Object.entries(state.plant.analytes);
  const question = h("div");
  // A confirmation holds only for the volumes that were asked about.
  const withdrawQuestion = () => setContent(question);
  function ask(error) {
    const [, volume, broth] = error.message.match(LARGER_THAN_BROTH) ?? [];
    if (!volume) throw error;
    setContent(question, checkbox(`Yes, ${volume} L were added to ${broth} L of broth`, "confirm_volume"));
    throw new Error(
      "This addition is larger than the broth. Nothing is stored yet. " +
        "Check that both volumes are in litres, then correct them or tick the box.",
    );
  }
  return formDialog(
    `Addition to ${batch.name}`,
    [
      h(
        ".fields",
        { oninput: withdrawQuestion },
        input("Volume (L)", "volume", { hint: "Negative for a withdrawal." }),
        optionalInput("Broth volume (L)", "broth_volume", {
          ...decimal,
          hint: "Before this addition. Required the first time.",
        }),
        input("Batch age (h)", "time_h", {
          ...decimal,
          required: batch.duration_h != null,
          hint: batch.duration_h == null && "If empty, the current time is used.",
        }),
      ),
      h("p.small.faint", "Concentrations in the added liquid:"),
      h(
        ".fields",
        analytes.map(([name, unit], index) => optionalInput(`${name} (${unit})`, `analyte-${index}`, decimal)),
      ),
      optionalInput("Note", "note"),
      question,
    ],
    "Add",
    async (values) => {
      const given = analytes
        .map(([name], index) => [name, parseNumber(values[`analyte-${index}`])])
        .filter(([, value]) => value != null);
      const numbers = Object.fromEntries(
        ["volume", "broth_volume", "time_h"].map((key) => [key, parseNumber(values[key])]),
      );
      await post(path`batches/${batch.name}/additions`, {
        ...numbers,
        concentrations: Object.fromEntries(given),
        note: values.note,
        confirm_volume: Boolean(values.confirm_volume),
      }).catch(ask);
      showMessage("The addition is stored.");
    },
  );
}

export const voidAddition = (batch, addition) =>
  formDialog("Void this addition", reasonInput(), "Void", (values) =>
    post(path`batches/${batch.name}/additions/${addition.id}/void`, values),
  );
